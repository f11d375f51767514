#include "model/measurement.hpp"

#include <algorithm>
#include <cmath>

#include "model/thresholds.hpp"

namespace wiregap {

void Sample::add(const Sample& more) {
    operations += more.operations;
    wall += more.wall;
    bytes = bytes + more.bytes;
    if (more.off_core > off_core) off_core_rank = more.off_core_rank;
    off_core += more.off_core;
    pauses.insert(pauses.end(), more.pauses.begin(), more.pauses.end());
    control_delay = std::max(control_delay, more.control_delay);
}

void Timings::merge(const Timings& other) {
    for (const auto part :
         {&Timings::seconds, &Timings::rates, &Timings::batch_seconds, &Timings::batch_rates})
        (this->*part).merge(other.*part);
}

void RankTime::add(const RankTime& more) {
    for (const auto part : {&RankTime::inside, &RankTime::waiting, &RankTime::caused, &RankTime::running})
        this->*part += more.*part;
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
    pair_times.resize(plan.pairs.size());
    for (std::size_t pair = 0; pair < pair_times.size() && !repeat.ranks.empty(); ++pair)
        pair_times[pair] += repeat.ranks.at(plan.poster(plan.pairs[pair])).wall;
    std::vector<Seconds> slowest(plan.groups.empty() ? 0 : std::ranges::max(plan.groups) + 1);
    for (std::size_t rank = 0; rank < plan.groups.size(); ++rank)
        slowest[plan.groups[rank]] = std::max(slowest[plan.groups[rank]], repeat.ranks.at(rank).wall);
    group_times.resize(slowest.size());
    std::ranges::transform(group_times, slowest, group_times.begin(), std::plus());
    timings.merge(repeat.timings);
    cpu_loads.push_back(repeat.cpu_load);
    merge(link_downs, repeat.link_downs);
    route = repeat.route;
    paths.insert(repeat.paths.begin(), repeat.paths.end());
    if (route && route->strays) ceiling.reset();
    rank_times.resize(repeat.rank_times.size());
    for (std::size_t rank = 0; rank < rank_times.size(); ++rank)
        rank_times[rank].add(repeat.rank_times[rank]);
    verified = true;
}

Sample Measurement::total() const {
    Sample sum;
    for (const Sample& sample : samples) sum.add(sample);
    return sum;
}

std::vector<double> Measurement::rates() const {
    std::vector<double> values;
    values.reserve(samples.size());
    for (const Sample& sample : samples) values.push_back(sample.rate().bytes_per_s);
    return values;
}

ByteRate Measurement::rate() const { return plan.load ? total().rate() : ByteRate{median(rates())}; }

std::optional<Interval> Measurement::rate_interval() const { return median_interval(rates()); }

std::optional<ByteRate> Measurement::hidden_rate() const {
    if (samples.empty()) return std::nullopt;
    const ByteRate sustained = total().rate();
    const bool stalled = std::ranges::any_of(stalls, [](const Stall& one) { return one.sample.has_value(); });
    return rate() / sustained > (stalled ? threshold::visible_difference : counting_factor)
               ? std::optional(sustained)
               : std::nullopt;
}

double Measurement::off_core_share() const {
    std::vector<double> shares;
    shares.reserve(samples.size());
    for (const Sample& sample : samples) shares.push_back(std::min(sample.off_core / sample.wall, 1.0));
    return median(std::move(shares));
}

ByteRate Measurement::pair_rate(std::size_t pair) const {
    return total().bytes / plan.pairs.size() / pair_times.at(pair);
}

Seconds Measurement::mean_waiting() const {
    Seconds sum{};
    for (const RankTime& time : rank_times) sum += time.waiting;
    return per_iteration(sum) / plan.ranks();
}

std::optional<double> Measurement::running_share(const RankTime& time) const {
    const Seconds wall = total().wall;
    return wall < real(samples.size()) * Seconds{1e-3} ? std::nullopt : std::optional(time.running / wall);
}

std::optional<double> Measurement::unfetched_share() const {
    // A parallel file system may not count its direct reads, and GPUDirect Storage passes the kernel by.
    if (plan.workload != Workload::disk_read || counters.empty() || paths.contains(DataPath::gds))
        return std::nullopt;
    Bytes fetched;
    for (const PortCounters& host : counters) {
        if (!host.growth.contains("fetched_bytes")) return std::nullopt;
        fetched.count += host.growth.at("fetched_bytes");
    }
    return std::max(1 - fetched / total().bytes, 0.0);
}

Bytes Measurement::in_all(Bytes each) const {
    return {
        static_cast<std::uint64_t>(std::llround(real(each.count) * (total().bytes / logical_bytes(plan))))};
}

std::optional<Bytes> Measurement::counted_by(const PortUse& port) const {
    for (const PortCounters& own : counters)
        if (own.rank == port.rank && own.device == port.device && own.growth.contains("sent_bytes"))
            return Bytes{own.growth.at("sent_bytes")};
    return std::nullopt;
}

std::optional<double> Measurement::share_of(const PortUse& port) const {
    return port.busy && !samples.empty() ? std::optional(*port.busy / (logical_bytes(plan) / rate()))
                                         : std::nullopt;
}

// At the median pace, like the rate that it stands beside.
std::optional<ByteRate> Measurement::counted_rate() const {
    if (ports.empty() || samples.empty()) return std::nullopt;
    Bytes sum;
    for (const PortUse& port : ports) {
        const auto counted = counted_by(port);
        if (!counted && !port.ranks.empty()) return std::nullopt;
        sum = sum + counted.value_or(Bytes{});
    }
    return rate() * (sum / total().bytes) / plan.ranks();
}

double Measurement::messages_per_s() const {
    const Sample all = total();
    return rate().bytes_per_s / real(plan.size.count) * (logical_bytes(plan) * all.operations / all.bytes);
}

std::vector<const Measurement*> best_of_each_phase(const std::vector<Measurement>& measurements) {
    std::vector<const Measurement*> best;
    for (const Phase phase : {Phase::dispatch, Phase::combine}) {
        const Measurement* fastest = nullptr;
        for (const Measurement& m : measurements)
            if (m.plan.moe && m.plan.moe->phase == phase && !m.samples.empty() &&
                (fastest == nullptr || m.rate() > fastest->rate()))
                fastest = &m;
        if (fastest != nullptr) best.push_back(fastest);
    }
    return best;
}

}  // namespace wiregap
