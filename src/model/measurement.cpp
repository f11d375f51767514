#include "model/measurement.hpp"

#include <algorithm>

namespace wiregap {

ByteRate rate_of(const Plan& plan, Sample sample) {
    return logical_bytes(plan) / sample.wall * real(sample.operations);
}

void Measurement::add(const Repeat& repeat) {
    if (samples.empty()) counters = repeat.counters;
    for (std::size_t i = 0; !samples.empty() && i < counters.size(); ++i) {
        // A counter that wrapped in any repeat is missing from that repeat, and so is unknown for the whole.
        const Counters& more = repeat.counters.at(i).growth;
        std::erase_if(counters[i].growth, [&](const auto& entry) { return !more.contains(entry.first); });
        for (auto& [counter, growth] : counters[i].growth) growth += more.at(counter);
    }
    samples.push_back(repeat.sample);
    operation_times.insert(operation_times.end(), repeat.operation_times.begin(),
                           repeat.operation_times.end());
    cpu_loads.push_back(repeat.cpu_load);
    verified = true;
}

Sample Measurement::total() const {
    Sample sum;
    for (const Sample& sample : samples) {
        sum.operations += sample.operations;
        sum.wall += sample.wall;
    }
    return sum;
}

std::vector<double> Measurement::rates() const {
    std::vector<double> values;
    values.reserve(samples.size());
    for (const Sample& sample : samples) values.push_back(rate_of(plan, sample).bytes_per_s);
    return values;
}

ByteRate Measurement::rate() const { return {median(rates())}; }

std::optional<Interval> Measurement::rate_interval() const { return median_interval(rates()); }

ByteRate Measurement::sustained_rate() const { return rate_of(plan, total()); }

Seconds Measurement::operation_time(double share) const {
    std::vector<double> values(operation_times.size());
    std::ranges::transform(operation_times, values.begin(), [](Seconds time) { return time.count(); });
    return Seconds{quantile(std::move(values), share)};
}

}  // namespace wiregap
