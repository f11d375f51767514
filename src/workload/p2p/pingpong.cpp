#include "backend/gpu/paths.hpp"
#include "workload/collective/schedule.hpp"
#include "workload/p2p/slots.hpp"
#include "workload/workloads.hpp"

namespace wiregap {
namespace {

class Pingpong final : public Session {
public:
    Pingpong(const Backend& backend, const Endpoint& endpoint, const Plan& plan, const Region& memory)
        : completion_(plan.settings.completion),
          rank_(endpoint.rank),
          leads_(leads(plan, rank_)),
          landing_(Layout(plan, 0).output),
          source_(memory.bytes.first(plan.size.count)),
          destination_(memory.bytes.subspan(Layout(plan, 0).output, plan.size.count)) {
        for (const Edge pair : plan.pairs)
            if (pair.from == rank_ || pair.to == rank_) peer_ = pair.from + pair.to - rank_;
        const Channel out{{{rank_, peer_}}, plan.size.count};
        const Channel in{{{peer_, rank_}}, plan.size.count};
        channels_ = connect_channels(backend, endpoint, {plan, {out}, {in}, memory});
    }

    void prepare(std::uint64_t operations, std::uint64_t epoch, Processor by) override {
        trips_ = operations;
        epoch_ = epoch;
        blocks(source_, rank_).fill(by);
    }

    RankTimes run(unsigned /*thread*/, const WaitPolicy& policy) override {
        Waiter waiter(policy, completion_);
        const auto until = [&](auto done) {
            while (!done()) waiter.after_turn(channels_->progress(), *channels_);
            waiter.after_turn(true, *channels_);
        };
        const auto sent = [&] { return channels_->try_send(0, source_, landing_); };
        const auto arrived = [&] {
            return channels_->try_receive(0, source_.size(), landing_, nullptr) != nullptr;
        };

        RankTimes times;
        times.start = times.end = Clock::now();
        if (leads_) until(sent);
        for (std::uint64_t left = trips_; left != 0; --left) {
            until(arrived);
            const Clock::time_point before = leads_ ? std::exchange(times.end, Clock::now()) : times.end;
            if (!leads_ || left > 1) until(sent);
            // The rest is done while the next message is on its way.
            channels_->release(0);
            if (leads_) times.timings.seconds.add(Seconds(times.end - before).count() / 2);
        }
        until([&] { return channels_->unfinished(0) == 0; });
        return times;
    }

    std::optional<std::string> check(Processor by) const override {
        return blocks(destination_, peer_).check(peer_, source_.size(), by);
    }

    std::vector<Connection*> connections() const override { return {channels_.get()}; }

private:
    Blocks blocks(std::span<std::byte> memory, unsigned sender) const {
        static constexpr std::size_t whole = 0;
        return {memory, {&whole, 1}, memory.size(), seed_of(epoch_, sender)};
    }

    Completion completion_;
    unsigned rank_, peer_ = 0;
    bool leads_;
    std::optional<std::size_t> landing_;  // made once: building it for each call stalls on earlier stores
    std::span<std::byte> source_, destination_;
    std::unique_ptr<Channels> channels_;
    std::uint64_t trips_ = 0, epoch_ = 0;
};

}  // namespace

std::unique_ptr<Session> open_pingpong(const Backend& backend, const Endpoint& endpoint, const Plan& plan,
                                       const Region& memory) {
    return std::make_unique<Pingpong>(backend, endpoint, plan, memory);
}

}  // namespace wiregap
