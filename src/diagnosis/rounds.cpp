#include "diagnosis/rounds.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "diagnosis/loss.hpp"
#include "diagnosis/sustained.hpp"
#include "job/repeats.hpp"
#include "job/stalls.hpp"
#include "plan/refusals.hpp"
#include "workload/session.hpp"

namespace wiregap {
namespace {

constexpr unsigned planned_rounds = 9;
constexpr Seconds longest_repeat{0.4};
constexpr Seconds shortest_repeat{0.02};

// By the busiest rank. A stream touches only the places that its requests use.
Bytes memory_touched(const Plan& plan) {
    Bytes most;
    for (unsigned rank = 0; rank < plan.ranks(); ++rank)
        if (takes_part(plan, rank) && !plan.gpu_of(rank)) most = std::max(most, memory_needed(plan, rank));
    return is_stream(plan.workload) ? std::min(most, plan.size * plan.blocks * window_of(plan)) : most;
}

}  // namespace

void Rounds::add(const Plan& plan, std::string role) {
    if (std::ranges::count(record_.measurements, plan, &Measurement::plan) != 0) return;
    check_memory(plan, record_.cluster);
    record_.measurements.push_back(begin_measurement(plan, record_));
    record_.measurements.back().role = std::move(role);
    costs_.push_back(operation_time(plan) + handling_time(plan));
    repeats_.emplace_back();
}

bool Rounds::run_round() {
    if (rounds_ == 0) repeat_time_ = choose_repeat_time();
    if (rounds_ > 0 && left() < std::reduce(costs_.begin(), costs_.end())) return false;
    ++rounds_;
    for (std::size_t rung = 0; rung < costs_.size(); ++rung) {
        Measurement& measurement = record_.measurements[rung];
        const Plan& plan = measurement.plan;
        const bool is_cold = measurement.samples.empty();

        const Seconds time = repeat_time(plan);
        if (is_cold) costs_[rung] = std::max(costs_[rung], time);
        if (left() < costs_[rung] * (is_cold ? 2 : 1)) return false;
        observer_.progress(fmt::format("round {}, {} ({:.0f} of at most {:.0f} s)", rounds_, measurement.role,
                                       runner_.elapsed().count(), budget_.count()));
        Sample pace;
        if (is_cold) {
            show_measurements();
            const Seconds cold = runner_.elapsed();
            const WarmUp warm = warm_up(runner_, plan, time / 2);
            slowest_start_ = std::max(slowest_start_, runner_.elapsed() - cold);
            measurement.warmup = warm.spent;
            pace = warm.fastest;
            costs_[rung] = std::max(
                time, pace.wall / real(pace.operations) * real(window_of(plan)) + handling_time(plan));
            if (left() < costs_[rung]) return false;
        } else {
            // The best pace, so that stalls do not shorten the repeats until some meet none. Not that of the
            // warm-up, which may be a rate limiter's burst.
            pace = std::ranges::max(measurement.samples, {}, &Sample::rate);
        }
        const Seconds before = runner_.elapsed();
        repeat(rung, time, pace);
        // The next repeat is no likelier to stall than any other.
        costs_[rung] =
            runner_.elapsed() - before - lost_in(measurement.stalls, measurement.samples.size() - 1);
    }
    return true;
}

void Rounds::repeat(std::size_t rung, Seconds time, const Sample& best_pace) {
    Measurement& measurement = record_.measurements[rung];
    const Plan& plan = measurement.plan;
    // What another rung's retries left in the queues is not this one's fault.
    if (retried_ && *retried_ != plan) runner_.repeat(plan, fitted_count(plan, 1));
    // One lucky burst must not plan a repeat that outlasts the budget, nor one stall keep all repeats short.
    Sample all = measurement.total();
    all.add(measurement.warmup);
    const std::uint64_t affordable = operations_in(std::max(left(), time), all);
    for (const Stall& stall : measurement.stalls)
        if (!stall.ranks.empty()) all.wall -= std::min(stall.lost, all.wall * 0.999);
    const std::uint64_t most = std::min(operations_in(4 * time, all), affordable);
    std::uint64_t wanted = operations_in(time, best_pace);
    if (measurement.samples.empty()) wanted = std::min(wanted, operations_in(2 * time, all));
    // One request alone does not show what a queue of them does.
    const std::uint64_t queued = is_stream(plan.workload) ? std::min(plan.settings.depth, 4U) : 1;
    const std::uint64_t operations = std::min(std::max(wanted, queued), most);
    const Repeat& result = repeats_[rung].emplace_back(runner_.repeat(plan, fitted_count(plan, operations)));
    retried_ = timer_fired_in(result) ? std::optional(plan) : std::nullopt;
    measurement.add(result);
    measurement.stalls = stalls_in(measurement, pilot_.round_trip);
    if (rung == 0)
        measurement.stalls.insert(measurement.stalls.end(), pilot_.stalls.begin(), pilot_.stalls.end());
}

std::optional<Record> Rounds::between_stalls() const {
    if (loses_steadily(record_.measurements.front(), repeats_.front(), record_.cluster)) return std::nullopt;
    Record steady = record_;
    for (std::size_t rung = 0; rung < repeats_.size(); ++rung)
        steady.measurements[rung] = without_stalls(record_.measurements[rung], repeats_[rung]);
    return steady;
}

Seconds Rounds::budget_needed(Seconds pilot_time) const {
    // Filling and checking can cost more than the transfer, and then do so on every rung.
    Seconds round{};
    for (const Seconds cost : costs_) round += std::max({cost, longest_repeat, slowest_start_ / 2});
    const Seconds enough = rounds_ < planned_rounds ? pilot_time + round * (planned_rounds + 2) : 4 * budget_;
    return Seconds{std::ceil(std::max(enough, 2 * budget_).count() / 10) * 10};
}

void Rounds::show_measurements() const {
    Record so_far = record_;
    so_far.diagnosis.reset();
    so_far.findings.clear();
    std::erase_if(so_far.measurements,
                  [](const Measurement& measurement) { return measurement.samples.empty(); });
    observer_.update(so_far);
}

Seconds Rounds::repeat_time(const Plan& plan) const {
    // Sums have no pipe to fill, and the time is better spent on more rounds.
    if (plan.workload == Workload::sum) return shortest_repeat;
    // A collective starts with a barrier of its own.
    return plan.pairs.size() > 1 && plan.transport != "shm" ? std::max(repeat_time_, pilot_.shortest_run)
                                                            : repeat_time_;
}

// A guess from the pilot, so that an operation which cannot fit the budget is never started.
Seconds Rounds::operation_time(const Plan& plan) const {
    Seconds longest{};
    for (const Transfer& transfer : traffic_of(plan)) {
        const double windows = transfer.bytes / transfer.message / plan.settings.depth / plan.settings.qps /
                               (plan.load ? plan.blocks : 1);
        longest = std::max({longest, transfer.bytes / pilot_.rate, pilot_.round_trip * windows});
    }
    return longest;
}

// Mapping, filling and checking gigabytes takes longer than a fast link needs to move them. Sums over a few
// megabytes, which do all that and send nothing, show how long.
Seconds Rounds::handling_time(const Plan& plan) {
    constexpr Bytes negligible = 256_MiB, trial_size = 16_MiB;
    const Bytes touched = memory_touched(plan);
    if (touched <= negligible) return {};
    if (!handling_rate_) {
        Request sums;
        sums.workload = Workload::sum;
        const Plan trial = plan_for(sums, record_.cluster, plan.devices, trial_size);
        const Seconds before = runner_.elapsed();
        runner_.repeat(trial, 1);
        handling_rate_ = memory_touched(trial) / (runner_.elapsed() - before);
    }
    return touched / handling_rate_.value();
}

Seconds Rounds::choose_repeat_time() const {
    const Seconds share = left() / real(planned_rounds + 2) / real(costs_.size());
    return std::max(std::clamp(share, shortest_repeat, longest_repeat),
                    round_trips_in_a_repeat * pilot_.round_trip);
}

}  // namespace wiregap
