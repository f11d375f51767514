#include <algorithm>
#include <map>

#include "job/coordinator.hpp"
#include "model/collectives.hpp"

namespace wiregap {
namespace {

// Ranks of one machine share a clock. Machines are aligned by the barrier that started the run, with an error
// of up to its duration. So a rank on another machine counts as late only beyond that error.
std::vector<RankTime> rank_times_of(const Cluster& cluster, const std::vector<Answer>& answers) {
    std::map<std::string, Seconds> zeros;
    for (unsigned rank = 0; rank < answers.size(); ++rank) {
        Seconds& zero = zeros.emplace(cluster.host_of(rank).machine, answers[rank].start).first->second;
        zero = std::min(zero, answers[rank].start);
    }
    const Seconds doubt = std::ranges::max_element(answers, {}, &Answer::lining_up)->lining_up;
    std::vector<RankTime> times;
    std::vector<Seconds> starts;
    std::vector<const Seconds*> clocks;
    for (unsigned rank = 0; rank < answers.size(); ++rank) {
        const Answer& answer = answers[rank];
        clocks.push_back(&zeros[cluster.host_of(rank).machine]);
        starts.push_back(answer.start - *clocks.back());
        times.push_back({.running = (answer.end - answer.start) * std::min(answer.cpu_load, 1.0)});
    }
    for (std::size_t i = 0; i < answers[0].entries.size(); ++i) {
        const auto entry = [&](std::size_t rank) { return starts[rank] + answers[rank].entries.at(i); };
        std::size_t last = 0;
        for (std::size_t rank = 0; rank < answers.size(); ++rank)
            last = entry(rank) > entry(last) ? rank : last;
        for (std::size_t rank = 0; rank < answers.size(); ++rank) {
            const Seconds inside = answers[rank].operation_times.at(i);
            const bool one_clock = clocks[rank] == clocks[last];
            const Seconds waiting =
                std::clamp(entry(last) - entry(rank) - (one_clock ? Seconds{} : doubt), Seconds{}, inside);
            times[rank].add({inside, waiting});
            if (rank != last) times[last].caused += waiting / real(answers.size() - 1);
        }
    }
    return times;
}

}  // namespace

// A collective takes as long as its slowest rank. Where a rank can end before another starts, a run takes
// from the first post to the last completion, which ranks of one machine can tell exactly.
Repeat combine_times(const Plan& plan, const Cluster& cluster, const std::vector<Answer>& answers) {
    Repeat repeat;
    std::map<std::string, std::pair<Seconds, Seconds>> spans;
    std::vector<Seconds> slowest;
    for (unsigned rank = 0; rank < answers.size(); ++rank) {
        const Answer& answer = answers[rank];
        Timings timings = answer.timings;
        for (const Seconds time : answer.operation_times) timings.seconds.add(time.count());
        const bool posted = timings.seconds.count != 0;
        repeat.ranks.push_back({answer.end - answer.start, Seconds{posted ? timings.seconds.min : 0}});
        repeat.cpu_load = std::max(repeat.cpu_load, answer.cpu_load);
        if (!posted) continue;

        const std::string clock =
            holds_all_ranks(plan.workload) ? std::to_string(rank) : cluster.host_of(rank).machine;
        auto& [start, end] = spans.emplace(clock, std::pair(answer.start, answer.end)).first->second;
        start = std::min(start, answer.start);
        end = std::max(end, answer.end);
        repeat.sample.wall = std::max(repeat.sample.wall, end - start);

        if (is_point_to_point(plan.workload) || is_local(plan.workload)) {
            repeat.timings.merge(timings);
        } else {
            slowest.resize(answer.operation_times.size());
            std::ranges::transform(slowest, answer.operation_times, slowest.begin(), std::ranges::max);
        }
    }
    for (const Seconds time : slowest) repeat.timings.seconds.add(time.count());
    if (is_collective(plan.workload) && !plan.is_timed_on_gpu())
        repeat.rank_times = rank_times_of(cluster, answers);
    return repeat;
}

}  // namespace wiregap
