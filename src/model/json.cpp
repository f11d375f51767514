#include "model/json.hpp"

#include "model/collectives.hpp"
#include "model/record.hpp"

namespace wiregap {
namespace {

const char* link_layer(Framing framing) {
    if (framing == Framing::none) return "memory";
    return is_infiniband(framing) ? "InfiniBand" : "Ethernet";
}

}  // namespace

void to_json(Json& json, const Port& port) {
    json = {{"number", port.number},
            {"active", port.active},
            {"link_layer", link_layer(port.framing)},
            {"bits_per_s", port.rate},
            {"framing", port.framing},
            {"mtu", port.mtu},
            {"best_mtu", port.best_mtu},
            {"address", port.address},
            {"interface", port.interface},
            {"max_message", port.max_message},
            {"members", port.members},
            {"gid_index", port.gid_index}};
}

void from_json(const Json& json, Port& port) {
    json.at("number").get_to(port.number);
    json.at("active").get_to(port.active);
    json.at("bits_per_s").get_to(port.rate);
    json.at("framing").get_to(port.framing);
    json.at("mtu").get_to(port.mtu);
    json.at("best_mtu").get_to(port.best_mtu);
    json.at("address").get_to(port.address);
    json.at("interface").get_to(port.interface);
    json.at("max_message").get_to(port.max_message);
    json.at("members").get_to(port.members);
    json.at("gid_index").get_to(port.gid_index);
}

WIREGAP_JSON(Nic, name, ports, software, firmware, model, cpus, max_queue, max_completions, pcie)

WIREGAP_JSON(Finding, rule, layer, severity, ranks, evidence, remedy, command)
WIREGAP_JSON(Task, launcher, rank, world, on_this_host)

void to_json(Json& json, const Host& host) {
    json = {{"name", host.name},
            {"machine", host.machine},
            {"network", host.network},
            {"cores", host.cores},
            {"free_memory", host.free_memory},
            {"kernel", host.kernel},
            {"gpus", Json::array()},
            {"nics", host.nics}};
}

void from_json(const Json& json, Host& host) {
    json.at("name").get_to(host.name);
    json.at("machine").get_to(host.machine);
    json.at("network").get_to(host.network);
    json.at("cores").get_to(host.cores);
    json.at("free_memory").get_to(host.free_memory);
    json.at("kernel").get_to(host.kernel);
    json.at("nics").get_to(host.nics);
}

void to_json(Json& json, const Sample& sample) {
    json = {{"operations", sample.operations},
            {"bytes", sample.bytes},
            {"seconds", sample.wall},
            {"start_seconds", sample.start},
            {"bytes_per_s", sample.operations == 0 ? Json() : Json(sample.rate())}};
}

void to_json(Json& json, const Sweep& sweep) {
    json = {{"peak_bytes_per_s", sweep.peak},
            {"peak_bytes", sweep.peak_size},
            {"half_peak_bytes", sweep.half_size},
            {"ninety_percent_bytes", sweep.ninety_size}};
}

namespace {

Json quantiles(const Distribution& values) {
    Json json;
    for (const auto& [key, share] :
         {std::pair("min", 0.0), {"p50", 0.5}, {"p99", 0.99}, {"p999", 0.999}, {"max", 1}})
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
                         {"running_share", time.running / m.total().wall}});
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
    json = {
        {"source", "wiregap"},
        {"workload", m.plan.workload},
        {"bytes", payload == 0 ? Bytes{} : m.plan.size},
        {"count", is_point_to_point(m.plan.workload) ? Json() : Json(payload == 0 ? 0 : count_of(m.plan))},
        {"ranks", m.plan.ranks()},
        {"role", m.role},
        {"bytes_per_s", rate(1)},
        {"interval_bytes_per_s", payload == 0 ? std::nullopt : m.rate_interval()},
        {"sustained_bytes_per_s", figure([&] { return m.total().rate() * payload; })},
        {"bus_bytes_per_s", rate(m.bus_factor)},
        {"wire_bytes_per_s", m.wire_factor ? rate(*m.wire_factor) : Json()},
        {"ceiling_bytes_per_s", m.ceiling},
        {"ops_per_s", figure([&] { return m.messages_per_s(); })},
        {"seconds", quantiles(m.timings.seconds)},
        {"half_round_trip", m.plan.workload == Workload::pingpong},
        {"pairs", pairs_of(m)},
        {"rank_times", rank_times_of(m)},
        {"operation", of_load(m.timings.seconds, m.timings.rates)},
        {"batch", of_load(m.timings.batch_seconds, m.timings.batch_rates)},
        {"route", m.route},
        {"verified", m.verified},
        {"command", m.command},
        {"plan", m.plan},
        {"cpus", m.cpus},
        {"warmup", m.warmup},
        {"samples", m.samples},
        {"cpu_loads", m.cpu_loads},
        {"counters", m.counters}};
}

void to_json(Json& json, const Step& step) {
    json = {{"layer", step.layer},       {"cause", step.cause},     {"factor", step.factor},
            {"interval", step.interval}, {"basis", step.basis},     {"bytes_per_s", step.rate},
            {"label", step.label},       {"ranks", step.ranks},     {"evidence", step.evidence},
            {"remedy", step.remedy},     {"command", step.command}, {"fixed_command", step.fixed_command}};
}

void to_json(Json& json, const Diagnosis& d) {
    json = {{"verdict", d.verdict},
            {"cause", d.cause},
            {"summary", d.summary},
            {"remedy", d.remedy},
            {"command", d.command},
            {"cleared", d.cleared},
            {"reference_label", d.reference_label},
            {"reference_bytes_per_s", d.reference},
            {"possible_bytes_per_s", d.possible},
            {"achieved_bytes_per_s", d.achieved},
            {"budget_needed_seconds", d.budget_needed},
            {"steps", d.steps},
            {"plan", d.plan}};
}

std::string to_json_text(const Record& record) {
    const Json json = {{"format", Record::format},
                       {"version", WIREGAP_VERSION},
                       {"started", record.started},
                       {"request", record.request},
                       {"launch", record.launch},
                       {"launcher", record.launcher},
                       {"tasks", record.tasks},
                       {"versions", record.cluster.versions},
                       {"transport", record.cluster.library.value_or(record.cluster.transport)},
                       {"native_transport", record.cluster.transport},
                       {"library_strays", record.cluster.library_strays},
                       {"link_bits_per_s", record.cluster.link_rate},
                       {"hosts", record.cluster.hosts},
                       {"ranks", record.cluster.ranks},
                       {"notes", record.notes},
                       {"measurements", record.measurements},
                       {"sweep", record.sweep},
                       {"findings", record.findings},
                       {"diagnosis", record.diagnosis},
                       {"comparisons", Json::array()},
                       {"error", record.error}};
    return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace wiregap
