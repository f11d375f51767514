#include "model/collectives.hpp"
#include "model/json/json.hpp"

namespace wiregap {

static void sample_keys(auto& value, auto key) {
    WIREGAP_MEMBERS(operations, bytes)
    key("seconds", value.wall);
    key("start_seconds", value.start);
    key("off_core_seconds", value.off_core);
    WIREGAP_MEMBERS(off_core_rank)
}

WIREGAP_JSON_KEYS(extern, Stall) {
    key("seconds", value.lost);
    WIREGAP_MEMBERS(ranks, off_core_rank, sample)
}

void to_json(Json& json, const Sample& sample) {
    sample_keys(sample, WriteKey{json});
    json["bytes_per_s"] = sample.operations == 0 ? Json() : Json(sample.rate());
    if (!sample.losses.empty()) json["losses"] = sample.losses;
}

void from_json(const Json& json, Sample& sample) {
    sample_keys(sample, ReadKey{json});
    ReadKey{json}("losses", sample.losses);
}

namespace {

constexpr std::array<std::pair<const char*, double>, 5> shares{
    {{"min", 0}, {"p50", 0.5}, {"p99", 0.99}, {"p999", 0.999}, {"max", 1}}};

Distribution distribution_of(const Json& json) {
    const std::uint64_t count = std::min(json.at("count").get<std::uint64_t>(), 1UL << 52U);
    if (count == 0) return {};
    std::vector<std::pair<double, double>> values;
    values.reserve(shares.size());
    for (const auto& [key, share] : shares) values.emplace_back(share, json.at(key));
    return Distribution::with(count, values);
}

void measurement_keys(auto& value, auto key) {
    key("ceiling_bytes_per_s", value.ceiling);
    key("group_seconds", value.group_times);
    WIREGAP_MEMBERS(role, route, paths, verified, command, plan, cpus, warmup, samples, cpu_loads, counters,
                    bus_factor, wire_factor, nvl_factor, stalls, link_downs)
}

Json quantiles(const Distribution& values) {
    Json json;
    for (const auto& [key, share] : shares)
        json[key] = values.count == 0 ? Json() : Json(values.quantile(share));
    json["count"] = values.count;
    return json;
}

Json pairs_of(const Measurement& m) {
    Json pairs = Json::array();
    for (std::size_t i = 0; i < m.pair_times.size(); ++i)
        pairs.push_back(
            {{"from", m.plan.pairs[i].from}, {"to", m.plan.pairs[i].to}, {"bytes_per_s", m.pair_rate(i)}});
    return pairs;
}

void port_use_keys(auto& value, auto key) {
    WIREGAP_MEMBERS(rank, device, ranks)
    key("sent_bytes_each", value.sent);
    key("received_bytes_each", value.received);
    key("wire_bytes_each", value.on_the_wire);
    key("busy_seconds_each", value.busy);
}

Json port_uses_of(const Measurement& m) {
    Json ports = Json::array();
    for (const PortUse& port : m.ports) {
        Json& json = ports.emplace_back();
        port_use_keys(port, WriteKey{json});
        json.update({{"sent_bytes", m.in_all(port.sent)},
                     {"received_bytes", m.in_all(port.received)},
                     {"wire_bytes", m.in_all(port.on_the_wire)},
                     {"counted_bytes", m.counted_by(port)},
                     {"share", m.share_of(port)}});
    }
    return ports;
}

Json rank_times_of(const Measurement& m) {
    Json ranks = Json::array();
    for (const RankTime& time : m.rank_times) {
        const auto split = [&](Seconds part) {
            return holds_all_ranks(m.plan.workload) ? Json(m.per_iteration(part)) : Json();
        };
        ranks.push_back({{"rank", ranks.size()},
                         {"seconds", m.per_iteration(time.inside)},
                         {"waiting_seconds", split(time.waiting)},
                         {"transfer_seconds", split(time.inside - time.waiting)},
                         {"caused_waiting_seconds", split(time.caused)},
                         {"running_share", m.running_share(time)}});
    }
    return ranks;
}

}  // namespace

void to_json(Json& json, const Measurement& m) {
    const auto figure = [&](auto compute) { return m.samples.empty() ? Json() : Json(compute()); };
    const double payload = m.plan.workload == Workload::barrier ? 0 : 1;
    const auto rate = [&](double factor) { return figure([&] { return m.rate() * factor * payload; }); };
    const auto of_load = [&](const Distribution& seconds, const Distribution& rates) {
        return m.plan.load ? Json{{"seconds", quantiles(seconds)}, {"bytes_per_s", quantiles(rates)}}
                           : Json();
    };
    json = {{"source", "wiregap"},
            {"workload", m.plan.workload},
            {"bytes", payload == 0 ? Bytes{} : m.plan.size},
            {"count", is_point_to_point(m.plan.workload) || is_local(m.plan.workload) || m.plan.moe
                          ? Json()
                          : Json(payload == 0 ? 0 : count_of(m.plan))},
            {"ranks", m.plan.ranks()},
            {"bytes_per_s", rate(1)},
            {"interval_bytes_per_s", payload == 0 ? std::nullopt : m.rate_interval()},
            {"sustained_bytes_per_s", figure([&] { return m.total().rate() * payload; })},
            {"bus_bytes_per_s", m.plan.moe ? Json() : rate(m.bus_factor)},
            {"wire_bytes_per_s", m.wire_factor ? rate(*m.wire_factor) : Json()},
            {"ops_per_s", figure([&] { return m.messages_per_s(); })},
            {"seconds", quantiles(m.timings.seconds)},
            {"half_round_trip", m.plan.workload == Workload::pingpong},
            {"unfetched_share", m.unfetched_share()},
            {"pairs", pairs_of(m)},
            {"rank_times", rank_times_of(m)},
            {"ports", port_uses_of(m)},
            {"operation", of_load(m.timings.seconds, m.timings.rates)},
            {"batch", of_load(m.timings.batch_seconds, m.timings.batch_rates)}};
    if (m.plan.moe)
        json.update({{"phase", m.plan.moe->phase},
                     {"nvl_bytes_per_s", m.nvl_factor ? rate(*m.nvl_factor) : Json()},
                     {"counted_bytes_per_s", m.counted_rate()}});
    measurement_keys(m, WriteKey{json});
}

void from_json(const Json& json, Measurement& m) {
    measurement_keys(m, ReadKey{json});
    m.timings.seconds = distribution_of(json.at("seconds"));
    if (m.plan.load) {
        m.timings.rates = distribution_of(json.at("operation").at("bytes_per_s"));
        m.timings.batch_seconds = distribution_of(json.at("batch").at("seconds"));
        m.timings.batch_rates = distribution_of(json.at("batch").at("bytes_per_s"));
    }
    if (json.at("pairs").size() > m.plan.pairs.size())
        throw UsageError("it has rates of pairs that never ran");
    for (const Json& pair : json.at("pairs"))
        m.pair_times.push_back(m.total().bytes / m.plan.pairs.size() /
                               pair.at("bytes_per_s").get<ByteRate>());
    for (const Json& port : json.value("ports", Json::array()))
        port_use_keys(m.ports.emplace_back(), ReadKey{port});
    for (const Json& rank : json.at("rank_times")) {
        const auto sum = [&](const char* key) {
            return rank.at(key).get<std::optional<Seconds>>().value_or(Seconds{}) *
                   real(m.timings.seconds.count);
        };
        m.rank_times.push_back(
            {sum("seconds"), sum("waiting_seconds"), sum("caused_waiting_seconds"),
             m.total().wall * rank.at("running_share").get<std::optional<double>>().value_or(0)});
    }
}

}  // namespace wiregap
