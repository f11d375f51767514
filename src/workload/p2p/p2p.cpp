#include "workload/p2p/p2p.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ctime>
#include <future>

#include "workload/pattern.hpp"

namespace wiregap {
namespace {

// A stream is one queue pair of one thread. Each has its own share of the span and of the requests.
unsigned streams_of(const Plan& plan) { return plan.settings.threads * plan.settings.qps; }

std::uint64_t slots_of(const Plan& plan) {
    return std::max<std::uint64_t>(plan.span.count / plan.size.count / streams_of(plan), 1);
}

// Whole pages, so that a destination is aligned as its source is.
std::size_t bytes_one_way(const Plan& plan) {
    return divide_up(slots_of(plan) * plan.size.count * streams_of(plan), 4096) * 4096;
}

bool goes_both_ways(const Plan& plan) {
    return std::ranges::any_of(
        plan.pairs, [&](Edge pair) { return std::ranges::count(plan.pairs, pair.from, &Edge::to) != 0; });
}

Seconds thread_time() {
    timespec now{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

RankTimes run_flow(Flow& flow, const Patience& patience) {
    const Seconds before = thread_time();
    FlowTimes times = flow.run(patience);
    const Seconds wall = std::max<Seconds>(times.end - times.start, std::chrono::milliseconds(1));
    return {times.start, times.end, std::move(times.requests), (thread_time() - before) / wall};
}

class PointToPoint final : public Session {
public:
    PointToPoint(const Backend& backend, const Endpoint& endpoint, const Plan& plan, const Region& memory)
        : plan_(plan), spec_{.plan = plan, .slots = slots_of(plan)} {
        for (const Edge pair : plan.pairs) {
            if (pair.from == endpoint.rank) spec_.out = lanes_of(pair, plan.settings);
            if (pair.to == endpoint.rank) spec_.in = lanes_of(pair, plan.settings);
        }
        source_ = memory.part(0, bytes_one_way(plan));
        destination_ = memory.part(goes_both_ways(plan) ? bytes_one_way(plan) : 0, bytes_one_way(plan));
        const std::size_t share = spec_.lane_bytes() * plan.settings.qps;
        for (unsigned thread = 0; thread < plan.settings.threads; ++thread) {
            if (!spec_.out.empty()) spec_.source = source_.part(thread * share, share);
            if (!spec_.in.empty()) spec_.destination = destination_.part(thread * share, share);
            flows_.push_back(backend.open_flow(endpoint, spec_));
        }
    }

    void prepare(std::uint64_t operations, std::uint64_t epoch, Pulse& pulse) override {
        epoch_ = epoch;
        const unsigned streams = streams_of(plan_);
        counts_.assign(streams, operations / streams);
        for (unsigned stream = 0; stream < operations % streams; ++stream) ++counts_[stream];
        for (unsigned stream = 0; !spec_.out.empty() && stream < streams; ++stream)
            fill_bytes(used(source_, stream), seed_of(epoch, spec_.out[0].edge.from, stream), pulse);
        for (std::size_t thread = 0; thread < flows_.size(); ++thread)
            flows_[thread]->arm(std::span(counts_).subspan(thread * plan_.settings.qps, plan_.settings.qps));
    }

    RankTimes run(const Patience& patience) override {
        std::vector<std::future<RankTimes>> others;
        for (std::size_t thread = 1; thread < flows_.size(); ++thread)
            others.push_back(std::async(std::launch::async, run_flow, std::ref(*flows_[thread]), patience));
        RankTimes times = run_flow(*flows_[0], patience);
        for (auto& other : others) {
            const RankTimes more = other.get();
            times.start = std::min(times.start, more.start);
            times.end = std::max(times.end, more.end);
            times.thread_load = std::max(times.thread_load, more.thread_load);
        }
        return times;
    }

    std::optional<std::string> check(Pulse& pulse) const override {
        for (unsigned stream = 0; !spec_.in.empty() && stream < counts_.size(); ++stream) {
            const unsigned sender = spec_.in[0].edge.from;
            if (const auto offset =
                    check_bytes(used(destination_, stream), seed_of(epoch_, sender, stream), pulse))
                return fmt::format("byte {} of a message from rank {} is not what was sent",
                                   *offset % plan_.size.count, sender);
        }
        return std::nullopt;
    }

    std::vector<Connection*> connections() const override {
        std::vector<Connection*> list;
        list.reserve(flows_.size());
        for (const auto& flow : flows_) list.push_back(flow.get());
        return list;
    }

private:
    std::span<std::byte> used(const Region& region, unsigned stream) const {
        return region.bytes.subspan(stream * spec_.lane_bytes(),
                                    std::min(counts_[stream], spec_.slots) * plan_.size.count);
    }

    Plan plan_;
    FlowSpec spec_;
    Region source_, destination_;
    std::vector<std::unique_ptr<Flow>> flows_;
    std::vector<std::uint64_t> counts_;
    std::uint64_t epoch_ = 0;
};

}  // namespace

std::unique_ptr<Session> open_p2p(const Backend& backend, const Endpoint& endpoint, const Plan& plan,
                                  const Region& memory) {
    return std::make_unique<PointToPoint>(backend, endpoint, plan, memory);
}

Bytes p2p_memory(const Plan& plan) { return Bytes{bytes_one_way(plan)} * (goes_both_ways(plan) ? 2 : 1); }

}  // namespace wiregap
