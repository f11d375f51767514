#include "diagnosis/rules/stalls.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "diagnosis/rules/rule.hpp"

namespace wiregap {
namespace {

constexpr const char* stalls_remedy =
    "Look for a port that flaps or pauses: read the link's state changes in dmesg and in the switch's log, "
    "and "
    "its error and pause counters. Then reseat or replace that cable or transceiver.";

// Those that waited in at least half as many stalls as the rank that waited most often.
std::vector<unsigned> ranks_that_waited(const StallTally& tally) {
    std::map<unsigned, std::size_t> counts;
    std::size_t most = 0;
    for (const Stall& stall : tally.stalls)
        for (const unsigned rank : stall.ranks) most = std::max(most, ++counts[rank]);
    std::vector<unsigned> ranks;
    for (const auto& [rank, count] : counts)
        if (2 * count >= most) ranks.push_back(rank);
    return ranks;
}

std::string for_ten_seconds(std::string command) {
    return command.insert(std::min(command.find("  # "), command.size()), " --duration 10s");
}

}  // namespace

std::string describe_rank(const Cluster& cluster, unsigned rank) {
    return cluster.hosts.size() > 1
               ? fmt::format("rank {} ({})", rank, name_of(cluster, cluster.host_of(rank)))
               : fmt::format("rank {}", rank);
}

std::string describe(const Cluster& cluster, const LinkDowns& port) {
    return fmt::format("{} lost its link {}", cluster.describe(port.rank, port.device),
                       port.count == 1 ? "once" : counted(port.count, "time"));
}

RunStalls stalls_of(const Record& record) {
    RunStalls all;
    const bool has_many_edges = std::ranges::any_of(
        record.measurements, [](const Measurement& m) { return m.plan.pairs.size() > 1; });
    for (const Measurement& m : record.measurements) {
        merge(all.link_downs, m.link_downs);
        for (unsigned rank = 1;
             rank < m.plan.ranks() && !is_local(m.plan.workload) && m.plan.transport != "shm"; ++rank)
            all.crosses_a_link =
                all.crosses_a_link || path_of(record.cluster, m.plan.devices, {0, rank}).leaves_device;
        if (all.command.empty() && !m.link_downs.empty()) all.command = for_ten_seconds(m.command);
        // Sums, and one edge of many, would dilute the stalls of a port that they do not use.
        const bool may_avoid_them = is_local(m.plan.workload) || (has_many_edges && m.plan.pairs.size() == 1);
        if (m.stalls.empty() && may_avoid_them && record.measurements.size() > 1) continue;
        Seconds moving = m.total().wall;
        for (const Stall& stall : m.stalls) {
            if (stall.sample) moving -= stall.lost;
            (stall.off_core_rank ? all.of_host : all.of_path).stalls.push_back(stall);
            if (all.command.empty() && !stall.off_core_rank) all.command = for_ten_seconds(m.command);
        }
        all.of_path.moving += moving;
        all.of_host.moving += moving;
    }
    return all;
}

Step path_stalls_step(const Cluster& cluster, const RunStalls& stalls) {
    const StallTally& tally = stalls.of_path;
    Step step{Layer::setup, "stalls", "stalls", "", stalls_remedy, ranks_that_waited(tally)};
    step.command = step.fixed_command = stalls.command;
    step.factor = tally.factor();
    if (!stalls.crosses_a_link && stalls.link_downs.empty()) {
        step.layer = Layer::unexplained;
        step.cause = "unexplained";
        step.remedy =
            "The traffic crosses no link, so look for other users of the GPU, the drive or the memory.";
    }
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
    if (!stalls.link_downs.empty()) step.ranks.clear();
    for (const LinkDowns& port : stalls.link_downs) {
        if (std::ranges::count(step.ranks, port.rank) == 0) step.ranks.push_back(port.rank);
        const std::string sentence = fmt::format("During the run, {}.", describe(cluster, port));
        if (std::ranges::count(sentences, sentence) == 0 && sentences.size() < 8)
            sentences.push_back(sentence);
    }
    step.evidence = fmt::format("{}", fmt::join(sentences, " "));
    return step;
}

Step host_stalls_step(const Cluster& cluster, const StallTally& stalls) {
    const unsigned rank = std::ranges::max(stalls.stalls, {}, &Stall::lost).off_core_rank.value_or(0);
    Step step{Layer::unexplained,
              "unexplained",
              "ranks not running",
              fmt::format("{}, but at those times {} was kept from running. That points to the host's own "
                          "scheduling, though a stall of the network could hide behind it.",
                          stalls.describe(), describe_rank(cluster, rank)),
              idle_cores_remedy,
              {rank}};
    step.factor = stalls.factor();
    return step;
}

static Ruling check_stalls(const Record& record) {
    const RunStalls all = stalls_of(record);
    const auto finding = [](const Step& step, Severity severity) {
        return Finding{{}, step.layer, severity, step.ranks, step.evidence, step.remedy, step.command};
    };
    if (all.accuses_path()) return finding(path_stalls_step(record.cluster, all), Severity::problem);
    if (all.of_path.is_costly()) return finding(path_stalls_step(record.cluster, all), Severity::note);
    // A diagnosis has them on its ladder.
    const bool has_ladder = record.diagnosis && record.diagnosis->plan;
    if (all.of_host.is_costly() && !has_ladder)
        return finding(host_stalls_step(record.cluster, all.of_host), Severity::note);
    return Unknown{};
}

extern const Rule stalled_traffic{
    .id = "stalls",
    .layer = Layer::setup,
    .title = "The traffic stops at times, as it does when a port flaps.",
    .signal =
        "Nothing moves for at least 50 ms, and for twice as long as the traffic's own waits, while every "
        "rank "
        "is running. It is a problem if one stall lasts about a second, if three or more cost over 5%, or if "
        "a port's driver counts a loss of its link.",
    .quiet =
        "A stall during which a rank was in a run queue, stopped or stolen from by a hypervisor is the "
        "host's "
        "own scheduling, and only a note. Where packets are lost all the time, a diagnosis counts the stalls "
        "with that loss.",
    .fix = stalls_remedy,
    .of_a_run = check_stalls,
    .most_loss = 100,
    .is_in_scans = true,
};

}  // namespace wiregap
