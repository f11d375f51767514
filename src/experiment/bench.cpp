#include <fmt/core.h>

#include <algorithm>

#include "analysis/analyse.hpp"
#include "experiment/experiments.hpp"
#include "job/repeats.hpp"
#include "job/stalls.hpp"
#include "options/table.hpp"
#include "plan/local_plans.hpp"
#include "plan/planner.hpp"
#include "plan/refusals.hpp"

namespace wiregap {
namespace {

constexpr std::uint64_t default_repeats = 10;
// Long enough to swallow the start and a shaper's burst.
constexpr Seconds shortest_bench_repeat{0.05};

// --iters are shared among as many repeats as can each keep the window full for most of their length.
std::uint64_t repeats_for(std::uint64_t iters, std::uint64_t repeats, const Plan& plan) {
    const Settings& settings = plan.settings;
    if (plan.load) return 1;
    if (plan.disk) return std::clamp<std::uint64_t>(iters / (16 * window_of(plan)), 1, repeats);
    // As in nccl-tests, many launches hide the first one's.
    if (plan.is_timed_on_gpu() && plan.size < 256_MiB)
        return std::clamp<std::uint64_t>(iters / 20, 1, repeats);
    const std::uint64_t least = is_stream(plan.workload) ? divide_up(16UL * settings.depth, plan.blocks) *
                                                               settings.qps * settings.threads
                                                         : 1;
    return std::clamp<std::uint64_t>(iters / least, 1, repeats);
}

// Returns the pace that the warm-up showed, if there was one.
Sample warm(Measurement& measurement, const Request& request, Seconds time, Runner& runner) {
    if (request.warmup == 0U) return {};
    if (request.warmup) return measurement.warmup = runner.repeat(measurement.plan, *request.warmup).sample;
    const WarmUp warm = warm_up(runner, measurement.plan, time);
    measurement.warmup = warm.spent;
    return warm.fastest;
}

void measure(Measurement& measurement, const Request& request, Seconds duration, Seconds trip, Runner& runner,
             const Observer& observer) {
    const Plan& plan = measurement.plan;
    const std::uint64_t repeats = request.repeats.value_or(default_repeats);
    // A load is one run, whose window never drains.
    const Seconds each = request.interval.value_or(
        plan.load ? duration
                  : std::min(duration, std::max({duration / repeats, shortest_bench_repeat,
                                                 2 * round_trips_in_a_repeat * trip})));
    const auto show = [&](const std::string& stage) {
        observer.progress(fmt::format("{}: {}", describe(plan), stage));
    };
    show("warming up");
    Sample pace = warm(measurement, request,
                       std::min(each, std::max(Seconds{0.1}, round_trips_in_a_repeat * trip)), runner);

    const Seconds began = runner.elapsed();
    const auto run = [&](std::uint64_t operations) {
        const Seconds start = runner.elapsed() - began;
        measurement.add(runner.repeat(plan, operations));
        measurement.samples.back().start = start;
        (request.interval ? observer.interval : observer.repeat)(measurement);
        return measurement.samples.back();
    };
    if (request.iters && !request.interval) {
        const std::uint64_t count = repeats_for(*request.iters, repeats, plan);
        for (std::uint64_t i = 0; i < count; ++i) {
            show(fmt::format("repeat {} of {}", i + 1, count));
            run((*request.iters + i) / count);
        }
        return;
    }

    std::uint64_t operations_left = request.iters.value_or(std::numeric_limits<std::uint64_t>::max());
    Seconds left = request.iters ? Seconds::max() : duration;
    // The last repeat runs if at least half of it fits.
    while (measurement.samples.empty() ||
           (operations_left != 0 && left > std::max(each, pace.wall / real(pace.operations)) / 2)) {
        show(request.iters ? fmt::format("{} left", operations_left) : text(left) + " left");
        const std::uint64_t fitting = pace.operations == 0 ? 1 : operations_in(std::min(each, left), pace);
        pace = run(std::min(fitted_count(plan, fitting), operations_left));
        operations_left -= pace.operations;
        left -= pace.wall;
    }
}

std::vector<Bytes> sizes_of(const Request& request) {
    if (!request.sizes.empty()) return request.sizes;
    // A GPU needs more to hide the cost of a launch.
    const bool is_larger =
        !request.gpus.empty() && !is_local(request.workload) && !is_in_times(request.workload);
    return {default_size(request.workload) * (is_larger ? 32 : 1)};
}

std::vector<Request> phases_and_chunks(const Request& request) {
    std::vector<Request> variants;
    for (const Phase phase : {Phase::dispatch, Phase::combine}) {
        if (request.phase.value_or(phase) != phase) continue;
        Request one = request;
        one.phase = phase;
        if (request.chunks.empty()) variants.push_back(one);
        for (const Bytes chunk : request.chunks) variants.emplace_back(one).chunk = chunk;
    }
    return variants;
}

// Out of place, and in place unless the library refuses that.
std::vector<Request> placements(const Request& request, const Cluster& cluster) try {
    Request in_place = request;
    in_place.in_place = true;
    if (const auto check = library_of(request.library).check)
        check(in_place, terms_of(in_place), cluster.transport);
    return {request, in_place};
} catch (const UsageError&) {
    return {request};
}

Sweep sweep_of(const std::vector<Measurement>& measurements) {
    const Measurement& peak = *std::ranges::max_element(measurements, {}, &Measurement::rate);
    const auto first_at = [&](double share) {
        return std::ranges::find_if(measurements,
                                    [&](const Measurement& m) { return m.rate() >= peak.rate() * share; })
            ->plan.size;
    };
    return {peak.rate(), peak.plan.size, first_at(0.5), first_at(0.9)};
}

}  // namespace

void bench(const Request& given, Runner& runner, Record& record, const Observer& observer) {
    const Request request = as_placed(given, record.cluster);
    const std::vector<Request> variants = request.workload == Workload::moe ? phases_and_chunks(request)
                                          : request.format == TableFormat::nccl_tests
                                              ? placements(request, record.cluster)
                                              : variants_of(request, record.cluster);
    std::vector<Plan> plans;
    for (const Request& variant : variants) {
        for (const Bytes size : sizes_of(request)) {
            const Plan plan =
                plan_for(variant, record.cluster, record.cluster.devices(), size, {}, &record.notes);
            if (std::ranges::count(plans, plan) != 0) continue;
            check_memory(plan, record.cluster);
            plans.push_back(plan);
        }
    }

    const Seconds trip = is_stream(request.workload) ? round_trip(runner, plans.front()) : Seconds{};
    const Seconds duration = request.duration.value_or(std::max(
        {Seconds{plans.size() == 1 || ((is_disk(request.workload) || plans[0].moe) &&
                                       request.chunks.empty() && plans.size() == variants.size())
                     ? 2
                     : 0.5},
         6 * round_trips_in_a_repeat * trip, default_repeats * request.interval.value_or(Seconds{})}));
    for (const Plan& plan : plans) {
        runner.close_all();
        Measurement measurement = begin_measurement(plan, record);
        measure(measurement, request, duration, trip, runner, observer);
        measurement.stalls = stalls_in(measurement, trip);
        record.measurements.push_back(std::move(measurement));
        runner.add_log_to(record.log);
        observer.update(record);
    }
    if (plans.size() > 1 && variants.size() == 1 && !is_in_times(request.workload))
        record.sweep = sweep_of(record.measurements);
    for (const Measurement* best : best_of_each_phase(record.measurements))
        if (!request.chunks.empty())
            record.best_chunks[std::string(name(best->plan.moe.value().phase))] = best->plan.chunk;
    add_findings(record);
}

}  // namespace wiregap
