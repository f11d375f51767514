#pragma once

#include <ucp/api/ucp.h>

#include <deque>

#include "backend/contract.hpp"

namespace wiregap::ucx {

[[noreturn]] void fail(const char* call, ucs_status_t status);

struct Release {
    void operator()(ucp_config_t* config) const { ucp_config_release(config); }
    void operator()(ucp_context_h context) const { ucp_cleanup(context); }
    void operator()(ucp_worker_h worker) const { ucp_worker_destroy(worker); }
    void operator()(ucp_rkey_h key) const { ucp_rkey_destroy(key); }
    void operator()(void* request) const { ucp_request_free(request); }
};

template <class T>
using Owned = std::unique_ptr<T, Release>;

// Null if the call completed at once. Dropping it does not cancel the call.
inline Owned<void> request_of(ucs_status_ptr_t result, const char* call) {
    if (UCS_PTR_IS_ERR(result)) fail(call, UCS_PTR_STATUS(result));
    return Owned<void>(result);
}

inline bool is_complete(const Owned<void>& request) {
    const ucs_status_t status = request ? ucp_request_check_status(request.get()) : UCS_OK;
    if (status != UCS_OK && status != UCS_INPROGRESS) fail("a request", status);
    return status == UCS_OK;
}

// Calls under way, which are counted as complete in the order that they were made.
class InOrder {
public:
    InOrder() = default;
    InOrder(InOrder&&) = default;  // NOLINT(performance-noexcept-move-constructor): a deque's is not

    void add(Owned<void> request, std::uint32_t weight = 1) {
        if (request) return waiting_.push_back({std::move(request), weight});
        if (waiting_.empty()) {
            completed_ += weight;
        } else {
            waiting_.back().weight += weight;
        }
    }

    bool reap() {
        const std::uint64_t before = completed_;
        for (; !waiting_.empty() && is_complete(waiting_.front().request); waiting_.pop_front())
            completed_ += waiting_.front().weight;
        return completed_ != before;
    }

    std::uint64_t completed() const { return completed_; }

private:
    struct Waiting {
        Owned<void> request;
        std::uint64_t weight;
    };

    std::deque<Waiting> waiting_;
    std::uint64_t completed_ = 0;
};

// An endpoint, and the memory that its other end has exposed.
struct Peer {
    ucp_ep_h endpoint = nullptr;  // closed with its worker
    Owned<ucp_rkey> key{};
    std::uint64_t memory = 0;
};

// One thread's worker, with an endpoint for each QP on which it starts transfers.
class Worker {
public:
    // `memory` comes from `allocate`. Peers may read and write `exposed`, a part of it.
    Worker(unsigned rank, const Region& memory, std::span<const std::byte> exposed, std::vector<Qp> qps);

    std::string address() const;
    void connect(const Addresses& addresses);
    const std::optional<Route>& route() const { return route_; }
    bool progress() const { return ucp_worker_progress(worker_.get()) != 0; }

    // A put is complete at its target only after a flush.
    void put(std::size_t qp, const std::byte* data, std::size_t size, std::size_t offset) const {
        const Peer& peer = peers_[qp];
        request_of(ucp_put_nbx(peer.endpoint, data, size, peer.memory + offset, peer.key.get(), &in_memory_),
                   "ucp_put_nbx");
    }
    Owned<void> flush(std::size_t qp) const {
        return request_of(ucp_ep_flush_nbx(peers_[qp].endpoint, &plain), "ucp_ep_flush_nbx");
    }
    Owned<void> get(std::size_t qp, std::byte* room, std::size_t size, std::size_t offset) const {
        const Peer& peer = peers_[qp];
        return request_of(
            ucp_get_nbx(peer.endpoint, room, size, peer.memory + offset, peer.key.get(), &in_memory_),
            "ucp_get_nbx");
    }
    // If `matched`, it completes only once the receiver has taken it.
    Owned<void> send(std::size_t qp, const std::byte* data, std::size_t size, bool matched = false) const {
        return request_of((matched ? ucp_tag_send_sync_nbx : ucp_tag_send_nbx)(
                              peers_[qp].endpoint, data, size, tag_of(qps_[qp]), &in_memory_),
                          "ucp_tag_send_nbx");
    }
    Owned<void> receive(Qp qp, std::byte* room, std::size_t size) const {
        return request_of(ucp_tag_recv_nbx(worker_.get(), room, size, tag_of(qp), ~ucp_tag_t{0}, &plain),
                          "ucp_tag_recv_nbx");
    }
    void cancel(const Owned<void>& request) const { ucp_request_cancel(worker_.get(), request.get()); }

private:
    static constexpr ucp_request_param_t plain{};
    static ucp_tag_t tag_of(Qp qp) { return ucp_tag_t{qp.edge.from} << 32U | qp.index; }

    unsigned rank_;
    std::shared_ptr<void> memory_;
    std::uint64_t exposed_;
    std::vector<Qp> qps_;
    Owned<ucp_worker> worker_;
    ucp_request_param_t in_memory_{};
    std::vector<Peer> peers_;
    std::optional<Route> route_;
};

// The parts of a connection that all kinds have in common.
template <class Interface>
class OverWorker : public Interface {
public:
    OverWorker(const Endpoint& endpoint, const Region& memory, std::span<const std::byte> exposed,
               std::vector<Qp> qps)
        : worker_(endpoint.rank, memory, exposed, std::move(qps)), is_on_gpu_(memory.on_gpu != nullptr) {}

    std::string address_for(unsigned /*peer*/) const override { return worker_.address(); }
    void connect(const Addresses& addresses, const WaitPolicy& /*policy*/) override {
        worker_.connect(addresses);
    }
    std::optional<Route> route() const override { return worker_.route(); }
    std::set<DataPath> paths() const override {
        return is_on_gpu_ ? std::set{DataPath::unseen} : std::set<DataPath>();
    }
    bool needs_attention() const override { return true; }
    bool attend() override { return worker_.progress(); }

protected:
    const Worker& worker() const { return worker_; }

private:
    Worker worker_;
    bool is_on_gpu_;
};

}  // namespace wiregap::ucx
