#include "experiment/pilot.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "evidence/ports.hpp"
#include "job/repeats.hpp"
#include "job/stalls.hpp"
#include "model/thresholds.hpp"

namespace wiregap {
namespace {

constexpr Bytes pilot_size = 64_KiB;
constexpr double share_of_budget = 0.3;

// Less than this between two pilot runs may be chance.
constexpr double clearly_faster = 1.15;

// Keeps the samples in which a rank waited, since a stall that falls into the pilot is a stall too.
class PauseLog final : public Runner {
public:
    explicit PauseLog(Runner& runner) : runner_(runner) {}

    Repeat repeat(const Plan& plan, std::uint64_t operations) override {
        Repeat repeat = runner_.repeat(plan, operations);
        if (!repeat.sample.pauses.empty() || repeat.sample.control_delay > Seconds{})
            paused_.emplace_back(plan, repeat.sample);
        return repeat;
    }
    Trial try_out(const Plan& plan, Seconds timeout) override { return runner_.try_out(plan, timeout); }
    const Cluster& cluster() const override { return runner_.cluster(); }
    void close_all() override { runner_.close_all(); }
    Seconds elapsed() const override { return runner_.elapsed(); }

    // Nothing is slower than all its bytes in a row over the slowest pair, with a round trip for each
    // request.
    std::vector<Stall> stalls(const Pilot& pilot) const {
        std::vector<Stall> all;
        for (const auto& [plan, sample] : paused_) {
            const Seconds each = logical_bytes(plan) / pilot.rate + pilot.round_trip + pilot.start_cost;
            Sample slowest{1, each, logical_bytes(plan)};
            for (const Pause& pause : sample.pauses) slowest.pauses.push_back({pause.rank, each});
            std::ranges::move(stalls_in(sample, slowest, plan, pilot.round_trip), std::back_inserter(all));
        }
        return all;
    }

private:
    Runner& runner_;
    std::vector<std::pair<Plan, Sample>> paused_;
};

class PilotRuns {
public:
    PilotRuns(Pilot& pilot, const Request& request, const Cluster& cluster, Runner& runner)
        : pilot_(pilot),
          request_(request),
          cluster_(cluster),
          runner_(runner),
          edges_(edges_of(request, cluster)) {}

    const std::vector<Edge>& edges() const { return edges_; }

    Plan plan(const std::vector<std::string>& devices, const std::vector<Edge>& edges) const {
        return plan_for(pilot_.raw_request(request_, edges), cluster_, devices, pilot_size);
    }

    Sample run(const Plan& plan, Seconds trip) {
        const Seconds time = std::max(std::min(request_.budget / 100, Seconds{0.15}), 15 * trip);
        const auto [spent, fastest, last] = warm_up(runner_, plan, time);
        // A rate limiter lets a short run pass at any speed, so the longest counts, unless it stalled.
        const bool has_stalled = std::ranges::any_of(
            last.pauses, [wall = last.wall](const Pause& pause) { return pause.length > wall / 2; });
        return has_stalled ? fastest : last;
    }

    ByteRate rate(const Plan& plan, Seconds trip) { return run(plan, trip).rate(); }

    // A run this short is spoilt by one stall, and what the pilot passes over is never tried again.
    ByteRate try_to_beat(ByteRate rival, const Plan& plan, Seconds trip) {
        ByteRate best;
        for (int tries = 0; tries < 3 && best / rival <= counting_factor; ++tries)
            best = std::max(best, rate(plan, trip));
        return best;
    }

    void time_empty_runs() {
        const Plan tiny = plan_for(pilot_.raw_request(request_, edges_), cluster_, pilot_.best_devices, 8_B);
        runner_.repeat(tiny, 1);
        std::array<Seconds, 3> times{};
        for (Seconds& time : times) time = runner_.repeat(tiny, 1).sample.wall;
        std::ranges::sort(times);
        // The distance is no cost of starting: one pair alone has it too.
        pilot_.start_cost = std::max(times[2] - pilot_.round_trip, Seconds{});
        pilot_.shortest_run = std::min(20 * times[1], request_.budget / 40);
    }

    // One pair of ranks for each pair of ports, those that were slowest among the others first.
    std::vector<Edge> suspects(const std::vector<std::string>& devices, Seconds trip) {
        std::vector<Edge> edges = edges_;
        const auto is_inside = [&](Edge edge) { return !path_of(cluster_, devices, edge).leaves_device; };
        if (!std::ranges::all_of(edges, is_inside)) std::erase_if(edges, is_inside);
        std::set<std::pair<const Port*, const Port*>> seen;
        std::erase_if(edges, [&](Edge edge) {
            const Path path = path_of(cluster_, devices, edge);
            return !seen.emplace(path.sender.port, path.receiver.port).second;
        });
        if (edges.size() == 1) return edges;

        const Plan together = plan(devices, edges);
        const Sample pace = run(together, trip);
        pilot_.rate_among_all = pace.rate() / real(edges.size());
        const std::vector<Repeat::Part> ranks = runner_.repeat(together, pace.operations).ranks;
        std::ranges::stable_sort(edges, std::greater(),
                                 [&](Edge edge) { return ranks.at(together.poster(edge)).wall; });
        return edges;
    }

    // With no rating, the slowest pair is held to the others. `rates` are those of the pairs tried alone.
    void find_good_pair(std::map<Edge, ByteRate> rates, Seconds trip) {
        const auto [from, to] = pilot_.slowest;
        const auto is_comparable = [&](Edge edge) {
            const Path path = path_of(cluster_, pilot_.best_devices, edge);
            return path.leaves_device && !path.rating;
        };
        // Ranks that the job does not pair may be on rails that do not meet.
        const auto rate_alone = [&](Edge edge) -> std::optional<ByteRate> {
            if (!is_comparable(edge) || runner_.elapsed() > request_.budget * share_of_budget)
                return std::nullopt;
            runner_.close_all();
            const Plan alone = plan(pilot_.best_devices, {edge});
            if (runner_.try_out(alone, std::max(Seconds{1}, 20 * trip + 4 * (pilot_size / pilot_.rate)))
                    .failure)
                return std::nullopt;
            return rate(alone, trip);
        };
        if (!is_comparable(pilot_.slowest)) return;
        std::vector<Edge> with_a_third;
        for (unsigned third = 0; third < cluster_.ranks.size() && with_a_third.empty(); ++third)
            if (is_comparable({from, third}) && is_comparable({third, to}))
                with_a_third = {{from, third}, {third, to}};
        const auto try_all = [&](const std::vector<Edge>& edges) {
            for (const Edge edge : edges)
                if (const auto alone = rates.contains(edge) ? std::nullopt : rate_alone(edge))
                    rates[edge] = *alone;
        };
        if (rates.size() == 1) {
            try_all(with_a_third);
            try_all({{to, from}});
        }
        // The upper quartile, so that neither a few more slow pairs nor one lucky route set the standard.
        std::vector<std::pair<ByteRate, Edge>> ranked;
        ranked.reserve(rates.size());
        for (const auto& [edge, alone] : rates) ranked.emplace_back(alone, edge);
        std::ranges::sort(ranked);
        const auto [good, good_pair] = ranked[ranked.size() <= 4 ? ranked.size() - 1 : 3 * ranked.size() / 4];
        if (good / pilot_.rate <= clearly_faster || !is_comparable(good_pair)) return;
        pilot_.good_pair = good_pair;
        try_all(with_a_third);
        // An end is slow with the third rank if that rate is nearer to the slow pair's than to the good
        // one's.
        if (!std::ranges::all_of(with_a_third, [&](Edge edge) { return rates.contains(edge); })) return;
        for (const Edge edge : with_a_third)
            if (rates[edge] / pilot_.rate < good / rates[edge])
                pilot_.slow_ends.push_back(edge.from == from ? from : to);
    }

private:
    Pilot& pilot_;
    const Request& request_;
    const Cluster& cluster_;
    Runner& runner_;
    std::vector<Edge> edges_;
};

void try_nics_for_moe(Pilot& pilot, std::pair<ByteRate, Edge> fastest, const Request& request,
                      const Cluster& cluster, Runner& runner, Seconds trip) {
    // Between NICs that claim to be alike, a difference is a fault of one link, which the pair's own rung
    // finds.
    const Path slow = path_of(cluster, pilot.best_devices, pilot.slowest);
    const Path fast = path_of(cluster, pilot.best_devices, fastest.second);
    if (fastest.first / pilot.rate > clearly_faster &&
        (slow.software || are_unlike(slow.sender, fast.sender) || are_unlike(slow.receiver, fast.receiver)))
        pilot.on_faster_nics = fastest.second;
    if (!request.gpus.empty()) return;
    Request plain = pilot.raw_request(request, {});
    plain.workload = Workload::alltoall;
    pilot.reaches_all =
        !runner.try_out(plan_for(plain, cluster, cluster.devices(), 16_B), std::max(Seconds{5}, 20 * trip))
             .failure;
    if (!pilot.reaches_all)
        pilot.notes.emplace_back(
            "Some ranks cannot reach those of other rails, so plain all-to-all is left out.");
}

}  // namespace

Request Pilot::raw_request(const Request& request, std::vector<Edge> edges) const {
    Request raw;
    raw.workload = is_stream(request.workload) ? request.workload : Workload::write;
    // These choose the path, so every rung has them.
    raw.traffic_class = request.traffic_class;
    raw.service_level = request.service_level;
    raw.pairs = std::move(edges);
    if (binding || request.pin == Pin::all) raw.pin = Pin::all;
    return raw;
}

Tuning Pilot::tuning(Bytes message) const {
    const Bytes pipe = rate * round_trip;
    return {.in_flight = std::max(message * 16, pipe * 8), .pipe = pipe, .rate = rate};
}

Pilot run_pilot(const Request& request, const Cluster& cluster, Runner& ranks, const Observer& observer) {
    observer.progress("pilot");
    PauseLog runner(ranks);
    Pilot pilot{.best_devices = cluster.devices(), .slowest = {}, .rate = {}};
    pilot.binding =
        poor_binding(plan_for(request, cluster, pilot.best_devices, default_size(request.workload)), cluster);
    PilotRuns runs(pilot, request, cluster, runner);
    const Plan given = runs.plan(pilot.best_devices, runs.edges());
    const Seconds trip = round_trip(runner, given);

    // An idle port may be on another network, or slow. It is better only if it proves so.
    if (const auto spread = spread_over_idle_ports(cluster, runs.edges()); spread != given.devices) {
        const Plan wider = runs.plan(spread, runs.edges());
        if (runner.try_out(wider, std::max(Seconds{2}, 20 * trip)).failure) {
            pilot.notes.emplace_back("Ranks share a port, and the idle ports could not reach the others.");
        } else if (const ByteRate own = runs.rate(given, trip);
                   runs.try_to_beat(own, wider, trip) / own > counting_factor) {
            pilot.best_devices = spread;
            pilot.rate_as_given = own / real(given.pairs.size());
        } else {
            pilot.notes.emplace_back("Ranks share a port, and were no faster on the idle ports.");
        }
    }

    const std::vector<Edge> suspects = runs.suspects(pilot.best_devices, trip);
    std::pair<ByteRate, Edge> fastest;
    std::map<Edge, ByteRate> rates;
    for (std::size_t i = 0; i < suspects.size(); ++i) {
        if (i > 0 && runner.elapsed() > request.budget * share_of_budget) {
            pilot.notes.push_back(fmt::format(
                "The budget allowed {} of {} pairs to be tried alone: those that were slowest together.", i,
                suspects.size()));
            break;
        }
        observer.progress(fmt::format("pilot, pair {} of {}", i + 1, suspects.size()));
        runner.close_all();
        const ByteRate rate = runs.rate(runs.plan(pilot.best_devices, {suspects[i]}), trip);
        rates[suspects[i]] = rate;
        fastest = std::max(fastest, {rate, suspects[i]});
        if (i > 0 && rate >= pilot.rate) continue;
        pilot.slowest = suspects[i];
        pilot.rate = rate;
    }
    if (request.workload == Workload::moe) try_nics_for_moe(pilot, fastest, request, cluster, runner, trip);
    if (!pilot.on_faster_nics && !is_in_times(request.workload)) runs.find_good_pair(std::move(rates), trip);
    // With all pairs busy, a round trip also holds the wait for a core.
    Plan alone = runs.plan(pilot.best_devices, {pilot.slowest});
    pilot.round_trip = runs.edges().size() == 1 ? trip : round_trip(runner, alone);
    if (runs.edges().size() > 1) runs.time_empty_runs();

    if (request.qps > 1U || request.threads > 1U) {
        Request streams = pilot.raw_request(request, {pilot.slowest});
        streams.qps = request.qps;
        streams.threads = request.threads;
        const ByteRate rate =
            runs.try_to_beat(pilot.rate, plan_for(streams, cluster, pilot.best_devices, pilot_size), trip);
        pilot.wants_streams = rate / pilot.rate > counting_factor;
        pilot.rate = std::max(pilot.rate, rate);
    }
    runner.close_all();
    pilot.stalls = runner.stalls(pilot);
    return pilot;
}

}  // namespace wiregap
