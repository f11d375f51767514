#include "run/bench.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "run/planner.hpp"
#include "run/repeats.hpp"

namespace wiregap {
namespace {

constexpr std::uint64_t repeats = 10;
// Long enough to swallow the start and a shaper's burst.
constexpr Seconds shortest_repeat{0.05};

// --iters are shared among as many repeats as can each keep the window full for most of their length.
std::uint64_t repeats_for(std::uint64_t iters, const Plan& plan) {
    const Settings& settings = plan.settings;
    const std::uint64_t least =
        is_point_to_point(plan.workload) ? 16UL * settings.depth * settings.qps * settings.threads : 1;
    return std::clamp<std::uint64_t>(iters / least, 1, repeats);
}

void measure(Measurement& measurement, const Request& request, Seconds duration, Seconds trip, Runner& runner,
             const Observer& observer) {
    const Plan& plan = measurement.plan;
    const Seconds each = std::min(
        duration, std::max({duration / repeats, shortest_repeat, 2 * round_trips_in_a_repeat * trip}));
    const auto show = [&](const std::string& stage) {
        observer.progress(fmt::format("{} of {}: {}", name(plan.workload), text(plan.size), stage));
    };

    show("warming up");
    Sample pace;
    if (!request.warmup) {
        const WarmUp warm =
            warm_up(runner, plan, std::min(each, std::max(Seconds{0.1}, round_trips_in_a_repeat * trip)));
        measurement.warmup = warm.spent;
        pace = warm.fastest;
    } else if (*request.warmup != 0) {
        measurement.warmup = pace = runner.repeat(plan, *request.warmup).sample;
    }

    if (request.iters) {
        const std::uint64_t count = repeats_for(*request.iters, plan);
        for (std::uint64_t i = 0; i < count; ++i) {
            show(fmt::format("repeat {} of {}", i + 1, count));
            measurement.add(runner.repeat(plan, (*request.iters + i) / count));
        }
        return;
    }
    // The last repeat runs if at least half of it fits.
    for (Seconds left = duration;
         measurement.samples.empty() || left > std::max(each, pace.wall / real(pace.operations)) / 2;) {
        show(fmt::format("{} left", text(left)));
        measurement.add(
            runner.repeat(plan, pace.operations == 0 ? 1 : operations_in(std::min(each, left), pace)));
        pace = measurement.samples.back();
        left -= pace.wall;
    }
}

}  // namespace

void bench(const Request& request, Runner& runner, Record& record, const Observer& observer) {
    std::vector<Bytes> sizes = request.sizes;
    if (sizes.empty()) sizes = {is_point_to_point(request.workload) ? 64_KiB : 4_MiB};
    std::vector<Plan> plans;
    for (const Bytes size : sizes) {
        plans.push_back(plan_for(request, record.cluster, record.cluster.devices(), size, {}, &record.notes));
        check_memory(plans.back(), record.cluster);
    }
    observer.update(record);

    const Seconds trip = is_point_to_point(request.workload) ? round_trip(runner, plans.front()) : Seconds{};
    const Seconds duration = request.duration.value_or(
        std::max(Seconds{plans.size() == 1 ? 2 : 0.5}, 6 * round_trips_in_a_repeat * trip));
    for (const Plan& plan : plans) {
        runner.close_all();
        Measurement measurement = begin_measurement(plan, record);
        measure(measurement, request, duration, trip, runner, observer);
        record.measurements.push_back(std::move(measurement));
        observer.update(record);
    }
}

}  // namespace wiregap
