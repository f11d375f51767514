#include "workload/collective/native.hpp"

#include <sched.h>

#include <cstring>
#include <map>

#include "transport/addresses.hpp"
#include "transport/gpu/gpu.hpp"
#include "transport/gpu/paths.hpp"
#include "transport/shm/shm.hpp"
#include "workload/collective/schedule.hpp"
#include "workload/collective/sums.hpp"

namespace wiregap {
namespace {

class Native final : public Collective {
public:
    Native(const Backend& backend, const Endpoint& endpoint, const Plan& plan, const Region& memory)
        : plan_(plan),
          rank_(endpoint.rank),
          memory_(memory.bytes.data()),
          reducer_(reducer_for(plan.element, plan.reduction)),
          start_(lay_out(start_of(plan, rank_))),
          body_(lay_out(schedule_of(plan, rank_))),
          stream_(memory.on_gpu != nullptr ? memory.on_gpu->gpu().open_stream() : nullptr) {
        ChannelSpec far{.plan = plan, .memory = memory};
        ChannelSpec near = far;
        for (auto& [key, way] : ways_) {
            ChannelSpec& spec = plan.shares_node(way.edge) ? near : far;
            std::vector<Channel>& list = way.edge.from == rank_ ? spec.out : spec.in;
            way.lane = list.size();
            list.push_back(way);
        }
        network_ = connect_channels(backend, endpoint, far);
        if (!near.out.empty() || !near.in.empty()) node_ = connect_channels(shm::backend, endpoint, near);
        for (auto& [key, way] : ways_) way.channels = (plan.shares_node(way.edge) ? node_ : network_).get();
    }

    std::string address() const override {
        return join_parts({network_->address(), node_ ? node_->address() : ""});
    }

    void connect(std::span<const std::string> addresses, const Patience& patience) override {
        network_->connect(parts_of(addresses, 0), patience);
        if (node_) node_->connect(parts_of(addresses, 1), patience);
    }

    void disconnect() override {
        network_->disconnect();
        if (node_) node_->disconnect();
    }

    void settle(const Patience& patience) override {
        network_->settle(patience);
        if (node_) node_->settle(patience);
    }
    std::set<DataPath> paths() const override {
        std::set<DataPath> all = network_->paths();
        if (node_) all.merge(node_->paths());
        return all;
    }
    Counters counters() const override { return network_->counters(); }
    std::optional<Route> route() const override { return network_->route(); }
    bool needs_attention() const override {
        return network_->needs_attention() || (node_ && node_->needs_attention());
    }
    bool attend() override {
        const bool moved = node_ && node_->attend();
        return network_->attend() || moved;
    }

    void line_up(Waiter& waiter, Pulse& /*pulse*/) override { execute(start_, waiter); }
    void run(Waiter& waiter) override { execute(body_, waiter); }

    // Shared memory would wake nobody, nor would a kernel.
    void sleep() { node_ || awaited_ != 0 ? static_cast<void>(sched_yield()) : network_->sleep(); }

private:
    struct Way : Channel {
        Channels* channels = nullptr;
        std::size_t lane = 0;
        std::size_t unfreed = 0;  // sends that this side has not yet counted as complete
    };
    struct Program : Schedule {
        std::vector<Way*> out{}, in{};  // beside the sends and the receives
    };

    // An edge's messages go round its queue pairs in turn.
    Program lay_out(Schedule schedule) {
        Program program{std::move(schedule)};
        std::map<Edge, unsigned> messages;
        const auto way_of = [&](Edge edge, std::size_t size, bool lands) {
            const unsigned index = plan_.shares_node(edge) ? 0 : messages[edge]++ % plan_.settings.qps;
            Way& way = ways_.try_emplace({edge, index}, Way{{{edge, index}}}).first->second;
            way.largest = std::max(way.largest, size);
            if (!lands) way.staged = std::max(way.staged, size);
            return &way;
        };
        for (const Send& send : program.sends)
            program.out.push_back(way_of({rank_, send.peer}, send.size, send.landing.has_value()));
        for (const Receive& receive : program.receives)
            program.in.push_back(
                receive.peer ? way_of({*receive.peer, rank_}, receive.size, receive.landing.has_value())
                             : nullptr);
        return program;
    }

    void execute(const Program& program, Waiter& waiter) {
        const std::size_t sends = program.sends.size();
        const std::size_t receives = program.receives.size();
        for (std::size_t sent = 0, freed = 0, received = 0;;) {
            const std::size_t before = sent + received;
            if (sent < sends && received >= program.sends[sent].after_receives &&
                try_send(program.sends[sent], *program.out[sent]))
                ++sent;
            while (freed < sent && try_free(*program.out[freed])) ++freed;
            if (received < receives && try_receive(program.receives[received], program.in[received], freed))
                ++received;
            if (freed == sends && received == receives) return waiter.after_turn(true, *this);
            const bool moved = node_ && node_->progress();
            waiter.after_turn(network_->progress() || moved || sent + received != before, *this);
        }
    }

    bool try_send(const Send& send, Way& way) const {
        if (!way.channels->try_send(way.lane, {memory_ + send.offset, send.size}, send.landing)) return false;
        ++way.unfreed;
        return true;
    }

    static bool try_free(Way& way) {
        if (way.unfreed <= way.channels->unfinished(way.lane)) return false;
        --way.unfreed;
        return true;
    }

    bool try_receive(const Receive& receive, const Way* way, std::size_t freed) {
        // The result's place can take the message, if nothing else needs it.
        const bool is_free = receive.result && receive.result != receive.addend && receive.after_sends == 0;
        // Asked for first, since a peer's send may complete only once it is.
        const std::byte* data =
            way != nullptr ? way->channels->try_receive(way->lane, receive.size, receive.landing,
                                                        is_free ? memory_ + *receive.result : nullptr)
                           : memory_ + receive.source;
        if (data == nullptr || freed < receive.after_sends) return false;
        if (stream_) {
            if (!try_on_gpu(receive, data)) return false;
        } else if (receive.result && receive.addend) {
            reducer_(memory_ + *receive.result, memory_ + *receive.addend, data, receive.size);
        } else if (receive.result && memory_ + *receive.result != data) {
            std::memcpy(memory_ + *receive.result, data, receive.size);
        }
        if (way != nullptr) way->channels->release(way->lane);
        return true;
    }

    // Starts the sum or the copy, and then says whether it is done.
    bool try_on_gpu(const Receive& receive, const std::byte* data) {
        if (!receive.result || (!receive.addend && memory_ + *receive.result == data)) return true;
        if (awaited_ == 0) {
            receive.addend ? stream_->reduce(plan_, memory_ + *receive.result, memory_ + *receive.addend,
                                             data, receive.size)
                           : stream_->copy(memory_ + *receive.result, {data, receive.size});
            awaited_ = stream_->mark();
        }
        if (stream_->has_reached(awaited_)) awaited_ = 0;
        return awaited_ == 0;
    }

    Plan plan_;
    unsigned rank_;
    std::byte* memory_;
    Reducer reducer_;
    std::map<std::pair<Edge, unsigned>, Way> ways_;
    Program start_, body_;
    std::unique_ptr<Channels> network_, node_;
    std::unique_ptr<GpuStream> stream_;
    std::uint64_t awaited_ = 0;
};

}  // namespace

std::unique_ptr<Collective> open_native(const Backend& backend, const Endpoint& endpoint, const Plan& plan,
                                        const Region& memory) {
    return std::make_unique<Native>(backend, endpoint, plan, memory);
}

}  // namespace wiregap
