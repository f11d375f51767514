#include <map>

#include "causes/steps.hpp"

namespace wiregap::causes {

// Those that waited in at least half as many stalls as the rank that waited most often.
static std::vector<unsigned> ranks_that_waited(const StallTally& tally) {
    std::map<unsigned, std::size_t> counts;
    std::size_t most = 0;
    for (const Stall& stall : tally.stalls)
        for (const unsigned rank : stall.ranks) most = std::max(most, ++counts[rank]);
    std::vector<unsigned> ranks;
    for (const auto& [rank, count] : counts)
        if (2 * count >= most) ranks.push_back(rank);
    return ranks;
}

Step path_stalls_step(const Cluster& cluster, const RunStalls& all) {
    const StallTally& tally = all.of_path;
    Step step = all.crosses_a_link || !all.link_downs.empty()
                    ? stalls.step("stalls", "")
                    : unexplained.step("stalls", "",
                                       "The traffic crosses no link, so look for other users of the GPU, the "
                                       "drive or the memory.");
    step.ranks = ranks_that_waited(tally);
    step.command = step.fixed_command = all.command;
    step.factor = tally.factor();
    std::vector<std::string> sentences;
    if (!tally.stalls.empty()) {
        std::vector<std::string> names;
        for (const unsigned rank : step.ranks) names.push_back(describe_rank(cluster, rank));
        sentences.push_back(fmt::format(
            "The traffic stopped while every rank was running: {}. It stopped for {}.", tally.describe(),
            names.empty() || names.size() > 8
                ? counted(names.empty() ? cluster.ranks.size() : names.size(), "rank")
                : fmt::format("{}", fmt::join(names, ", "))));
    }
    if (!all.link_downs.empty()) step.ranks.clear();
    for (const LinkDowns& port : all.link_downs) {
        if (std::ranges::count(step.ranks, port.rank) == 0) step.ranks.push_back(port.rank);
        const std::string sentence = fmt::format("During the run, {}.", describe(cluster, port));
        if (std::ranges::count(sentences, sentence) == 0 && sentences.size() < 8)
            sentences.push_back(sentence);
    }
    step.evidence = fmt::format("{}", fmt::join(sentences, " "));
    return step;
}

Step host_stalls_step(const Cluster& cluster, const StallTally& tally) {
    const unsigned rank = std::ranges::max(tally.stalls, {}, &Stall::lost).off_core_rank.value_or(0);
    Step step = unexplained.step(
        "ranks not running",
        fmt::format("{}, but at those times {} was kept from running. That points to the host's own "
                    "scheduling, though a stall of the network could hide behind it.",
                    tally.describe(), describe_rank(cluster, rank)),
        idle_cores_remedy, {rank});
    step.factor = tally.factor();
    return step;
}

static Result check_stalls(const Record& record) {
    const RunStalls all = stalls_of(record);
    if (all.accuses_path() || all.of_path.is_costly())
        return finding_from(path_stalls_step(record.cluster, all), all.accuses_path());
    // A diagnosis has them on its ladder.
    if (all.of_host.is_costly() && diagnosed_plan(record) == nullptr)
        return finding_from(host_stalls_step(record.cluster, all.of_host), false);
    return Unknown{};
}

const Cause stalls{
    .id = "stalls",
    .layer = Layer::setup,
    .commonness = 28,
    .title = "The traffic stops at times, as it does when a port flaps.",
    .signal =
        "Nothing moves for at least 50 ms, and for twice as long as the traffic's own waits, while every "
        "rank is running. It is a problem if one stall lasts about a second, if three or more cost over 5%, "
        "or if "
        "a port's driver counts a loss of its link.",
    .quiet =
        "A stall during which a rank was in a run queue, stopped or stolen from by a hypervisor is the "
        "host's own scheduling, and only a note. Where packets are lost all the time, a diagnosis counts the "
        "stalls "
        "with that loss.",
    .fix =
        "Look for a port that flaps or pauses: read the link's state changes in dmesg and in the switch's "
        "log, and its error and pause counters. Then reseat or replace that cable or transceiver.",
    .check = check_stalls,
    .most_loss = 100,
};

}  // namespace wiregap::causes
