#include <cstring>
#include <map>

#include "backend/gpu/gpu.hpp"
#include "workload/collective/mesh.hpp"
#include "workload/collective/schedule.hpp"
#include "workload/collective/sums.hpp"
#include "workload/workloads.hpp"

namespace wiregap {
namespace {

class Native final : public Mesh {
public:
    Native(const Backend& backend, const Endpoint& endpoint, const Plan& plan, const Region& memory)
        : plan_(plan),
          rank_(endpoint.rank),
          memory_(memory.bytes.data()),
          reducer_(reducer_for(plan.element, plan.reduction)),
          start_(lay_out(start_of(plan, rank_))),
          body_(lay_out(schedule_of(plan, rank_))),
          stream_(memory.on_gpu != nullptr ? memory.on_gpu->gpu().open_stream() : nullptr) {
        open(backend, endpoint, plan, memory);
    }

    void line_up(Waiter& waiter, Heartbeat& /*heartbeat*/) override { execute(start_, waiter); }
    void run(Waiter& waiter) override { execute(body_, waiter); }

    void sleep() { Mesh::sleep(awaited_ != 0); }

private:
    struct Program : Schedule {
        std::vector<Way*> out{}, in{};  // beside the sends and the receives
    };

    Program lay_out(Schedule schedule) {
        Program program{std::move(schedule)};
        std::map<Edge, unsigned> messages;
        const auto way_of = [&](Edge edge, std::size_t size, bool lands) {
            return way_for(plan_, edge, messages[edge]++, size, lands);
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
            while (freed < sent && program.out[freed]->try_free()) ++freed;
            if (received < receives && try_receive(program.receives[received], program.in[received], freed))
                ++received;
            if (freed == sends && received == receives) return waiter.after_turn(true, *this);
            waiter.after_turn(progress() || sent + received != before, *this);
        }
    }

    bool try_send(const Send& send, Way& way) const {
        return way.try_send({memory_ + send.offset, send.size}, send.landing);
    }

    bool try_receive(const Receive& receive, const Way* way, std::size_t freed) {
        // The result's place can take the message, if nothing else needs it.
        const bool is_free = receive.result && receive.result != receive.addend && receive.after_sends == 0;
        // Post the receive first, since the peer's send may not complete until then.
        const std::byte* data =
            way != nullptr ? way->channels->try_receive(way->qp, receive.size, receive.landing,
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
        if (way != nullptr) way->channels->release(way->qp);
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

    Program start_, body_;

    std::unique_ptr<GpuStream> stream_;
    std::uint64_t awaited_ = 0;
};

}  // namespace

std::unique_ptr<Collective> open_native(const Backend& backend, const Endpoint& endpoint, const Plan& plan,
                                        const Region& memory) {
    return std::make_unique<Native>(backend, endpoint, plan, memory);
}

}  // namespace wiregap
