// The queue pairs are the verbs module's own. rdma_cm is told only their numbers, and finds their paths.
#include <fmt/core.h>
#include <ifaddrs.h>
#include <poll.h>
#include <rdma/rdma_cma.h>

#include <algorithm>
#include <cstring>

#include "base/errors.hpp"
#include "base/secrets.hpp"
#include "verbs/manager.hpp"

namespace wiregap::verbs {
namespace {

constexpr int resolve_milliseconds = 5000;

using EventChannel = std::shared_ptr<rdma_event_channel>;
using Id = std::shared_ptr<rdma_cm_id>;

Id own_id(rdma_cm_id* id, const EventChannel& channel) {
    return {id, [channel](rdma_cm_id* ended) {
                if (ended->verbs != nullptr && ended->context != nullptr) rdma_disconnect(ended);
                rdma_destroy_id(ended);
            }};
}

// What a request to connect carries.
struct Greeting {
    std::uint64_t secret;
    std::uint32_t number;  // of the queue pair that it is for
    std::uint32_t unused = 0;
};

sockaddr* as_socket(sockaddr_in6& address) { return reinterpret_cast<sockaddr*>(&address); }

// IPv4 first. A link-local address would need a scope that means the same on both hosts.
std::vector<sockaddr_in6> local_addresses() {
    ifaddrs* first = nullptr;
    or_throw(getifaddrs(&first), "getifaddrs");
    const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(first, freeifaddrs);
    std::vector<sockaddr_in6> addresses;
    for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
        const int family = entry->ifa_addr != nullptr ? entry->ifa_addr->sa_family : AF_UNSPEC;
        if (family != AF_INET && family != AF_INET6) continue;
        sockaddr_in6 address{};
        std::memcpy(&address, entry->ifa_addr, family == AF_INET ? sizeof(sockaddr_in) : sizeof address);
        if (!IN6_IS_ADDR_LINKLOCAL(&address.sin6_addr)) addresses.push_back(address);
    }
    std::ranges::stable_sort(addresses, {}, &sockaddr_in6::sin6_family);
    return addresses;
}

class Manager final : public ConnectionManager {
public:
    explicit Manager(const Endpoint& endpoint) : nic_(endpoint.nic) {
        rdma_event_channel* channel = rdma_create_event_channel();
        if (channel == nullptr)
            throw_system_error("rdma_cm needs rdma_ucm and /dev/infiniband/rdma_cm", errno);
        channel_ = EventChannel(channel, rdma_destroy_event_channel);
        for (sockaddr_in6 address : local_addresses()) {
            listener_ = new_id();
            if (rdma_bind_addr(listener_.get(), as_socket(address)) != 0 || listener_->verbs == nullptr ||
                nic_ != ibv_get_device_name(listener_->verbs->device) ||
                listener_->port_num != endpoint.port.number)
                continue;
            check(rdma_listen(listener_.get(), 1024), "rdma_listen");
            own_.secret = random_secret<std::uint64_t>();
            std::memcpy(&own_.socket, rdma_get_local_addr(listener_.get()), sizeof own_.socket);
            return;
        }
        throw RunError(nic_ +
                       " has no IP address, which rdma_cm needs; give its interface one (on InfiniBand, by "
                       "IPoIB), or leave out -R");
    }

    ManagerAddress address() const override { return own_; }

    void connect(std::span<const ManagedEnd> ends, const WaitPolicy& policy) override {
        for (const ManagedEnd& end : ends)
            if (end.dials) dial(end);
        Waiter waiter(policy, Completion::event);
        for (std::size_t left = ends.size(); left != 0;) {
            const bool has_event = wait(0);
            if (has_event && take_event(ends)) --left;
            waiter.after_turn(has_event, *this);
        }
        listener_.reset();
    }

    void sleep() const { wait(sleep_milliseconds); }

private:
    void check(int result, const char* call) const { or_throw(result, fmt::format("{} on {}", call, nic_)); }

    bool wait(int milliseconds) const {
        pollfd awaited{channel_->fd, POLLIN, 0};
        return poll(&awaited, 1, milliseconds) > 0;
    }

    Id new_id() const {
        rdma_cm_id* id = nullptr;
        check(rdma_create_id(channel_.get(), &id, nullptr, RDMA_PS_TCP), "rdma_create_id");
        return own_id(id, channel_);
    }

    static void join(const Id& id, const ManagedEnd& end) {
        id->context = const_cast<ManagedEnd*>(&end);
        *end.link = id;
    }

    void dial(const ManagedEnd& end) const {
        const Id id = new_id();
        join(id, end);
        sockaddr_in6 from = own_.socket, to = end.peer.socket;
        from.sin6_port = 0;
        check(rdma_resolve_addr(id.get(), as_socket(from), as_socket(to), resolve_milliseconds),
              "rdma_resolve_addr");
    }

    static rdma_conn_param parameters_of(const ManagedEnd& end) {
        rdma_conn_param parameters{};
        parameters.responder_resources = parameters.initiator_depth = end.reads;
        parameters.retry_count = parameters.rnr_retry_count = 7;
        parameters.qp_num = end.number;
        return parameters;
    }

    void take_path(rdma_cm_id* id, const ManagedEnd& end) const {
        if (id->verbs->device->transport_type == IBV_TRANSPORT_IWARP) return;
        const auto attributes_for = [&](ibv_qp_state state) {
            ibv_qp_attr attributes{};
            attributes.qp_state = state;
            int mask = 0;
            check(rdma_init_qp_attr(id, &attributes, &mask), "rdma_init_qp_attr");
            return attributes;
        };
        end.take_path(attributes_for(IBV_QPS_RTR).ah_attr, attributes_for(IBV_QPS_INIT).pkey_index);
    }

    void answer(rdma_cm_id* caller, Greeting greeting, std::span<const ManagedEnd> ends) const {
        const Id id = own_id(caller, channel_);
        const auto end = std::ranges::find(ends, greeting.number, &ManagedEnd::number);
        if (greeting.secret != own_.secret || end == ends.end() || *end->link) {
            rdma_reject(caller, nullptr, 0);
            return;
        }
        join(id, *end);
        take_path(caller, *end);
        rdma_conn_param parameters = parameters_of(*end);
        check(rdma_accept(caller, &parameters), "rdma_accept");
    }

    // Returns whether a connection is now established.
    bool take_event(std::span<const ManagedEnd> ends) const {
        rdma_cm_event* taken = nullptr;
        check(rdma_get_cm_event(channel_.get(), &taken), "rdma_get_cm_event");
        const rdma_cm_event event = *taken;
        Greeting greeting{0, 0};
        if (event.event == RDMA_CM_EVENT_CONNECT_REQUEST &&
            event.param.conn.private_data_len >= sizeof greeting)
            std::memcpy(&greeting, event.param.conn.private_data, sizeof greeting);
        rdma_ack_cm_event(taken);  // an id cannot be destroyed before this

        const auto* end = static_cast<const ManagedEnd*>(event.id->context);
        switch (event.event) {
            case RDMA_CM_EVENT_CONNECT_REQUEST: answer(event.id, greeting, ends); return false;
            case RDMA_CM_EVENT_ADDR_RESOLVED:
                check(rdma_resolve_route(event.id, resolve_milliseconds), "rdma_resolve_route");
                return false;
            case RDMA_CM_EVENT_ROUTE_RESOLVED: {
                greeting = {end->peer.secret, end->peer_number};
                rdma_conn_param parameters = parameters_of(*end);
                parameters.private_data = &greeting;
                parameters.private_data_len = sizeof greeting;
                check(rdma_connect(event.id, &parameters), "rdma_connect");
                return false;
            }
            case RDMA_CM_EVENT_CONNECT_RESPONSE:
                take_path(event.id, *end);
                check(rdma_establish(event.id), "rdma_establish");
                return true;
            case RDMA_CM_EVENT_ESTABLISHED: return true;
            default:
                throw RunError(
                    fmt::format("rdma_cm on {} did not reach the peer's port: {} (status {}); check the "
                                "routes between their IP addresses",
                                nic_, rdma_event_str(event.event), event.status));
        }
    }

    std::string nic_;
    EventChannel channel_;
    Id listener_;
    ManagerAddress own_;
};

std::unique_ptr<ConnectionManager> open_manager(const Endpoint& endpoint) {
    return std::make_unique<Manager>(endpoint);
}

}  // namespace
}  // namespace wiregap::verbs

extern "C" [[gnu::visibility("default")]] const wiregap::verbs::OpenManager wiregap_open_manager =
    wiregap::verbs::open_manager;
