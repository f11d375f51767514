#include "job/stalls.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "model/thresholds.hpp"

namespace wiregap {
namespace {

Seconds longest_pause(const Sample& sample, std::optional<unsigned> rank = std::nullopt) {
    Seconds longest{};
    for (const Pause& pause : sample.pauses)
        if (rank.value_or(pause.rank) == pause.rank) longest = std::max(longest, pause.length);
    return longest;
}

// A single stream has the link to itself, so its own pace says how long it may wait, even if every repeat
// stalls.
std::optional<Seconds> longest_wait_of_a_stream(const Sample& sample, const Plan& plan, unsigned rank,
                                                Seconds round_trip) {
    const Settings& settings = plan.settings;
    if (plan.pairs.size() != 1 || settings.qps * settings.threads != 1 || plan.library) return std::nullopt;
    // A socket's receiver sees every byte arrive, and verbs completes each list. Others may wait for a
    // window.
    const unsigned requests = transport_of(plan).uses_sockets && rank == plan.pairs[0].to && !plan.load ? 1
                              : transport_of(plan).has_queue_pairs && !plan.load ? settings.batch
                                                                                 : settings.depth;
    return sample.wall * real(requests) / real(sample.operations) + round_trip;
}

// A host that is always busy slows the usual sample too, so only the time beyond that can explain a stall.
// A freeze is no such load, and one that falls between two runs leaves the sample looking usual.
bool was_off_core(const Sample& sample, const Sample& usual, Seconds lost) {
    const Seconds always = std::max(usual.off_core - std::max(longest_pause(usual), usual.frozen), Seconds{});
    return sample.off_core - always * (sample.bytes / usual.bytes) >= lost / 2;
}

}  // namespace

void take_pauses(Sample& sample, unsigned rank, const Answer& answer) {
    for (const Seconds length : answer.pauses) sample.pauses.push_back({rank, length});
    if (answer.off_core <= sample.off_core) return;
    sample.off_core = answer.off_core;
    sample.frozen = answer.frozen;
    sample.off_core_rank = rank;
}

std::vector<LinkDowns> link_downs_in(const Answer& checked, const Plan& plan, unsigned rank) {
    std::vector<LinkDowns> ports;
    for (unsigned rail = 0; rail < std::min<std::size_t>(checked.link_downs.size(), plan.rails()); ++rail)
        if (checked.link_downs[rail] != 0)
            ports.push_back({rank, plan.devices_on(rail)[rank], checked.link_downs[rail]});
    return ports;
}

std::vector<Stall> stalls_in(const Sample& sample, const Sample& usual, const Plan& plan,
                             Seconds round_trip) {
    std::vector<Stall> stalls;
    const auto add = [&](Seconds lost, std::vector<unsigned> ranks, Seconds all_lost) {
        const bool is_the_hosts = was_off_core(sample, usual, all_lost);
        stalls.push_back(
            {lost, std::move(ranks), is_the_hosts ? std::optional(sample.off_core_rank) : std::nullopt});
    };
    if (sample.control_delay > Seconds{}) add(sample.control_delay, {}, sample.control_delay);

    struct Waits {
        std::vector<Seconds> lengths;
        Seconds certain{};  // what they cost by the stream's own pace

        Seconds total() const { return std::reduce(lengths.begin(), lengths.end()); }
    };
    std::map<unsigned, Waits> by_rank;
    const Seconds expected = sample.bytes / usual.rate();
    for (const auto [rank, length] : sample.pauses) {
        const Seconds in_usual = std::max({longest_pause(usual, rank), shortest_pause, round_trip}) *
                                 std::max(sample.bytes / usual.bytes, 1.0);
        const auto own = longest_wait_of_a_stream(sample, plan, rank, round_trip);
        const bool is_certain =
            own && length >= threshold::stall_over_normal * std::max(*own, shortest_pause);
        if (!is_certain && length < threshold::stall_over_normal * std::min(in_usual, expected + round_trip))
            continue;
        by_rank[rank].lengths.push_back(length);
        if (is_certain) by_rank[rank].certain += length - *own;
    }
    std::set<unsigned> ranks;
    // One end may not notice, as the target of an RDMA write does not, and is as likely to be at fault.
    for (const Edge pair : plan.pairs)
        if (plan.pairs.size() == 1 || by_rank.contains(plan.poster(pair))) ranks.insert({pair.from, pair.to});
    Waits worst;
    Seconds certain{};
    for (const auto& [rank, waits] : by_rank) {
        ranks.insert(rank);
        certain = std::max(certain, waits.certain);
        if (waits.total() > worst.total()) worst = waits;
    }
    // One connection may wait while the others use the link, which costs nothing. And after a stall the
    // traffic may take as long again to regain its speed.
    const Seconds lost =
        std::min(std::max(certain, std::min(sample.wall - expected, 2 * worst.total())), sample.wall * 0.999);
    if (lost < threshold::stall_over_normal * shortest_pause) return stalls;
    for (const Seconds length : worst.lengths)
        add(lost * (length / worst.total()), {ranks.begin(), ranks.end()}, lost);
    return stalls;
}

std::vector<Stall> stalls_in(const Measurement& measurement, Seconds round_trip) {
    if (measurement.samples.empty()) return {};
    // The upper quartile, since half of the repeats may have stalled, and the fastest may be a shaper's
    // burst.
    std::vector<Sample> by_rate = measurement.samples;
    std::ranges::sort(by_rate, {}, &Sample::rate);
    const Sample& usual = by_rate[divide_up(3 * (by_rate.size() - 1), 4)];
    std::vector<Stall> stalls = stalls_in(measurement.warmup, usual, measurement.plan, round_trip);
    for (unsigned index = 0; index < measurement.samples.size(); ++index) {
        for (Stall& stall : stalls_in(measurement.samples[index], usual, measurement.plan, round_trip)) {
            // No rank waited for data while an order was late.
            if (!stall.ranks.empty()) stall.sample = index;
            stalls.push_back(std::move(stall));
        }
    }
    return stalls;
}

Seconds lost_in(const std::vector<Stall>& stalls, std::size_t sample) {
    Seconds sum{};
    for (const Stall& stall : stalls)
        if (stall.sample == sample) sum += stall.lost;
    return sum;
}

}  // namespace wiregap
