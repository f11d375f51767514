#include "experiment/series.hpp"

#include "evidence/loss.hpp"
#include "evidence/measurements.hpp"
#include "job/repeats.hpp"
#include "job/stalls.hpp"

namespace wiregap {

void Series::add(const Rung& rung) {
    std::vector<Rung>& rungs = record_.experiments.value().rungs;
    rungs.insert(std::ranges::upper_bound(rungs, rung.kind, {}, &Rung::kind), rung);
}

Measurement Series::measure(const Plan& plan, std::string role, Seconds time) {
    if (const Measurement* known = find_measurement(record_, plan)) return *known;
    observer_.progress(fmt::format("{} ({:.0f} of at most {:.0f} s)", role, runner_.elapsed().count(),
                                   request_.budget.count()));
    Measurement measurement = begin_measurement(plan, record_);
    measurement.role = std::move(role);
    const Seconds each = time / (fewest_rounds + 2);
    const WarmUp warm = warm_up(runner_, plan, each / 2);
    measurement.warmup = warm.spent;

    const std::uint64_t operations = fitted_count(plan, operations_in(each, warm.last));
    const auto wants_more = [&] {
        return measurement.samples.size() < fewest_rounds || measurement.total().wall < time;
    };
    for (Seconds cost{}; measurement.samples.empty() || (left() > cost && wants_more());) {
        const Seconds before = runner_.elapsed();
        Repeat repeat = runner_.repeat(plan, operations);
        repeat.sample.losses = loss_counters_of(repeat);
        measurement.add(repeat);
        cost = runner_.elapsed() - before;
    }
    measurement.stalls = stalls_in(measurement, Seconds{});
    runner_.close_all();
    runner_.add_log_to(record_.log);
    record_.measurements.push_back(measurement);
    observer_.update(record_);
    return measurement;
}

std::optional<Measurement> Series::try_rung(const Rung& rung, const std::string& role, Seconds time) {
    const auto failure = left() < 1.5 * time ? std::optional<std::string>("the budget is spent")
                                             : runner_.try_out(rung.plan, request_.timeout / 2).failure;
    if (failure) {
        record_.notes.push_back(fmt::format("The experiment '{}' is left out: {}.", role, *failure));
        return std::nullopt;
    }
    add(rung);
    return measure(rung.plan, role, time);
}

std::optional<ByteRate> Series::glance_at(const Plan& plan) {
    if (left() < unit() || runner_.try_out(plan, request_.timeout / 2).failure) return std::nullopt;
    const ByteRate rate = warm_up(runner_, plan, unit() / 10).last.rate();
    runner_.close_all();
    return rate;
}

}  // namespace wiregap
