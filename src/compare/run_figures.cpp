// The figures of wiregap's own runs.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "compare/figure.hpp"
#include "model/collectives.hpp"

namespace wiregap {
namespace {

std::string on_or_off(bool is_on) { return is_on ? "on" : "off"; }

Facts usage_facts(const Settings& settings) {
    const auto or_else = [](std::optional<unsigned> value) {
        return value ? std::to_string(*value) : "auto";
    };
    return {{"depth", std::to_string(settings.depth)},
            {"batch", std::to_string(settings.batch)},
            {"qps", std::to_string(settings.qps)},
            {"threads", std::to_string(settings.threads)},
            {"completion", std::string(name(settings.completion))},
            {"register", std::string(name(settings.registration))},
            {"mtu", or_else(settings.mtu)},
            {"inline", or_else(settings.inline_bytes)},
            {"relaxed ordering", on_or_off(settings.relaxed_ordering)},
            {"traffic class", std::to_string(settings.traffic_class)},
            {"service level", std::to_string(settings.service_level)},
            {"qp timeout", std::to_string(settings.qp_timeout)},
            {"notify", on_or_off(settings.notify)},
            {"huge pages", std::string(name(settings.huge_pages))},
            {"pin", std::string(name(settings.pin))}};
}

void add_workload_facts(Facts& facts, const Plan& plan) {
    if (is_stream(plan.workload)) {
        facts["blocks"] = std::to_string(plan.blocks);
        facts["layout"] = name(plan.layout);
        facts["span"] = text(plan.span);
        facts["concurrency"] = plan.load ? std::to_string(plan.load->concurrency) : "a stream";
    }
    if (const auto& load = plan.load) {
        facts["vary"] = fmt::format("{:g}%", 100 * load->vary);
        facts["alternate"] = on_or_off(load->alternate);
        facts["shared qp"] = on_or_off(load->shared_qp);
    }
    if (const auto& disk = plan.disk) {
        facts["engine"] = name(disk->engine);
        facts["access"] = name(disk->access);
        facts["direct"] = on_or_off(disk->direct);
        facts["span"] = text(plan.span);
    }
    if (plan.copy && touches_host(plan.copy->kind)) facts["host memory"] = name(plan.copy->host);
    if (!is_collective(plan.workload)) return;
    facts["chunk"] = text(plan.chunk);
    if (const auto& moe = plan.moe) {
        for (const auto& [key, count] : {std::pair("tokens", moe->tokens),
                                         {"hidden", moe->hidden},
                                         {"experts", moe->experts},
                                         {"topk", moe->topk},
                                         {"groups", moe->groups}})
            facts[key] = std::to_string(count);
        facts["dtype"] = moe->sends_fp8() ? "fp8" : "bf16";
        facts["skew"] = fmt::format("{:g}", moe->skew);
        return;
    }
    facts["algorithm"] = name(plan.algorithm);
    facts["dtype"] = name(plan.element);
    facts["in place"] = on_or_off(plan.in_place);
    if (reduces(plan.workload)) facts["op"] = name(plan.reduction);
    if (has_root(plan.workload)) facts["root"] = std::to_string(plan.root);
}

Facts plan_facts(const Measurement& measurement) {
    const Plan& plan = measurement.plan;
    Facts facts = usage_facts(plan.settings);
    add_workload_facts(facts, plan);
    facts["tool"] = "wiregap";
    facts["ranks"] = std::to_string(plan.ranks());
    facts["memory"] = plan.gpu ? "gpu" : "host";
    if (plan.gpu) facts["alloc"] = name(plan.gpu->allocation);
    for (const DataPath path : measurement.paths)
        facts["data path"].append(path == *measurement.paths.begin() ? "" : ", ").append(name(path));
    if (is_local(plan.workload)) return facts;
    facts["transport"] = plan.transport;
    facts["library"] = plan.library.value_or("native");
    facts["rails"] = std::to_string(plan.rails());
    facts["device"] = fmt::format("{}", fmt::join(std::set(plan.devices.begin(), plan.devices.end()), ","));
    if (!plan.pairs.empty()) facts["pairs"] = argument(plan.pairs);
    if (measurement.route) facts["route"] = measurement.route->summary;
    return facts;
}

std::string meaning_of(const Plan& plan) {
    if (plan.moe) return fmt::format("{}, {}", name(plan.moe->phase), name(plan.moe->mode));
    if (plan.copy && plan.gpu) {
        std::string words(name(plan.copy->kind));
        for (const auto& number : plan.gpu->numbers)
            if (number) words += fmt::format(" GPU {}", *number);
        return plan.copy->kind == CopyKind::peer ? fmt::format("{} to {}", words, plan.copy->peer) : words;
    }
    if (!is_stream(plan.workload) || plan.pairs.size() < 2) return "";
    if (!is_bidirectional(plan)) return counted(plan.pairs.size(), "pair");
    return plan.pairs.size() == 2 ? "both ways" : counted(plan.pairs.size(), "direction");
}

// The way between the two ends of a transfer, or between all ranks.
struct Way {
    bool stays_in_host = false;  // it meets no port
    bool is_tcp = false;
    bool is_software = false;
};

Way way_between(const Cluster& cluster, const ScanPort& from, const ScanPort& to) {
    const Host &near = cluster.host_of(from.rank), &far = cluster.host_of(to.rank);
    const PortRef ref = cluster.port(from.rank, from.device);
    const bool uses_rdma = is_rdma(ref.port->framing) && !cluster.library_strays;
    return {.stays_in_host = &near == &far && (!uses_rdma || (ref.nic->software && from.device == to.device)),
            .is_tcp = is_tcp(ref.port->framing),
            .is_software = ref.nic->software || !uses_rdma};
}

// A poller keeps its core busy on any link, so the CPU's load cannot tell what sets the pace.
Noise noise_on(Way way, Bytes size, const std::vector<double>& rates, std::optional<ByteRate> ceiling) {
    const ByteRate rate{median(rates)};
    Noise noise = noise_of(paces::unknown, rates);
    const auto is_steady_for = [&](std::size_t samples) {
        return noise.samples >= samples && noise.spread < 0.03;
    };
    const bool is_at_ceiling = ceiling && rate > *ceiling * 0.8 && rate < *ceiling * 1.1;
    // A link of no known rating shows in a rate that is low for a core. The higher, the longer it must hold.
    const bool is_held_back = way.is_tcp && size >= 16_KiB &&
                              (rate < ByteRate{35e6} || (rate < ByteRate{150e6} && is_steady_for(3)) ||
                               (!ceiling && !way.stays_in_host && is_steady_for(8)));
    if (is_held_back || (is_at_ceiling && !way.stays_in_host)) {
        noise.pace = paces::link;
    } else if (way.stays_in_host) {
        noise.pace = paces::cpu;
    } else if (!way.is_software) {
        noise.pace = size / rate > Seconds{200e-6} ? paces::bulk_hardware : paces::hardware;
    }
    return noise;
}

Noise noise_of_run(const Measurement& measurement, const Cluster& cluster) {
    const Plan& plan = measurement.plan;
    const std::vector<double> rates = measurement.rates();
    if (plan.disk) return noise_of(paces::disk, rates);
    Way way;
    if (!plan.copy &&
        !(plan.gpu && (library_of(plan.library).runs_on_gpu_streams || transport_of(plan).shares_memory))) {
        const Edge ends = plan.pairs.empty() ? Edge{0, plan.ranks() - 1} : plan.pairs[0];
        way = way_between(cluster, {ends.from, plan.devices[ends.from]}, {ends.to, plan.devices[ends.to]});
        if (is_collective(plan.workload) && cluster.hosts.size() > 1) way.stays_in_host = false;
    }
    if (way.stays_in_host && is_collective(plan.workload)) return noise_of(paces::shared_cores, rates);
    if (is_in_times(plan.workload)) return noise_of(way.is_software ? paces::cpu : paces::hardware, rates);
    // One core does all of a write or a read there, wherever the other one is.
    if (way.stays_in_host && transport_of(plan).shares_memory && plan.workload != Workload::send)
        return noise_of(paces::memory, rates);
    return noise_on(way, plan.size, rates, measurement.ceiling);
}

// As a logarithm, like the other doubts.
double share_of_the_host(const std::vector<Stall>& stalls, Seconds wall) {
    Seconds lost{};
    for (const Stall& stall : stalls)
        if (stall.off_core_rank) lost += stall.lost;
    return -std::log(std::max(1 - lost / wall, 0.01));
}

Figure figure_of(const Measurement& measurement, const Cluster& cluster, Sizing sizing) {
    const Plan& plan = measurement.plan;
    Figure figure{.workload = std::string(name(plan.workload)),
                  .bytes = plan.workload == Workload::barrier ? Bytes{} : plan.size,
                  .sizing = sizing,
                  .variant = meaning_of(plan),
                  .settings = std::make_shared<Facts>(plan_facts(measurement)),
                  .noise = noise_of_run(measurement, cluster),
                  .wrong_data = measurement.verified == false};
    // A job gets bytes over time. What the host's own scheduling took of that may not come again.
    const auto hidden = measurement.hidden_rate();
    const ByteRate rate = hidden.value_or(measurement.rate());
    if (hidden) figure.noise.rounding = share_of_the_host(measurement.stalls, measurement.total().wall);
    if (!is_in_times(plan.workload)) {
        figure.rate = rate;
        return figure;
    }
    figure.mean_time = plan.size * std::max(plan.pairs.size(), 1UL) / rate;
    if (!hidden && measurement.timings.seconds.count != 0 && measurement.operation_time(0.5) > Seconds{1e-12})
        figure.median_time = measurement.operation_time(0.5);
    return figure;
}

std::string port_in_words(const Cluster& cluster, const ScanPort& port, bool by_name) {
    return by_name ? cluster.host_of(port.rank).name + ' ' + port.device
                   : fmt::format("rank {} {}", port.rank, port.device);
}

// For each direction its fastest retest, unless a replay has shown that the others slow it.
std::map<Edge, const PairTest*> second_chances(const Scan& scan) {
    std::map<Edge, const PairTest*> best;
    for (const PairTest& test : scan.tests) {
        if (test.purpose == Purpose::survey || test.failure) continue;
        const PairTest*& known = best.try_emplace(test.ports, &test).first->second;
        const auto merit = [](const PairTest& one) {
            return std::pair(one.purpose == Purpose::replay, one.rate());
        };
        if (merit(test) > merit(*known)) known = &test;
    }
    return best;
}

std::vector<Figure> directions_of(const Scan& scan, const Cluster& cluster, Sizing sizing, bool by_name) {
    const auto settings = std::make_shared<Facts>(usage_facts(scan.settings));
    (*settings)["transport"] = cluster.library.value_or(cluster.transport);
    // A rank's device may have been renamed, so it is named only where it must be.
    std::map<unsigned, unsigned> ports_by_rank;
    for (const ScanPort& port : scan.ports) ++ports_by_rank[port.rank];
    std::vector<std::string> names;
    names.reserve(scan.ports.size());
    for (const ScanPort& port : scan.ports)
        names.push_back(by_name || ports_by_rank[port.rank] > 1 ? port_in_words(cluster, port, by_name)
                                                                : fmt::format("rank {}", port.rank));
    std::vector<Figure> figures;
    figures.reserve(scan.tests.size());
    const std::map<Edge, const PairTest*> retests = second_chances(scan);
    for (const PairTest& surveyed : scan.tests) {
        if (surveyed.purpose != Purpose::survey) continue;
        const auto retest = retests.find(surveyed.ports);
        const bool was_cleared = retest != retests.end() && !surveyed.wrong_data &&
                                 retest->second->purpose != Purpose::control &&
                                 retest->second->rate() > surveyed.rate() && surveyed.stalls.empty();
        const PairTest& test = was_cleared ? *retest->second : surveyed;
        const auto [from, to] = test.ports;
        Figure& figure = figures.emplace_back(Figure{.workload = "write",
                                                     .bytes = scan.size,
                                                     .sizing = sizing,
                                                     .variant = names.at(from) + " to " + names.at(to),
                                                     .settings = settings,
                                                     .rate = test.sustained_rate().value_or(ByteRate{}),
                                                     .wrong_data = test.wrong_data});
        if (test.rates.empty()) continue;
        const Way way = way_between(cluster, scan.ports[from], scan.ports[to]);
        figure.noise = noise_on(way, scan.size, test.rates, test.ceiling);
        if (!test.stalls.empty())
            figure.noise.rounding =
                share_of_the_host(test.stalls, test.moving + StallTally{test.stalls}.lost());
    }
    return figures;
}

}  // namespace

bool has_unique_ports(const Record& record) {
    // Stand-ins are numbered anew in each record.
    if (!record.scan || record.cluster.hosts[0].machine.starts_with("machine-")) return false;
    std::set<std::string> names;
    for (const ScanPort& port : record.scan->ports) names.insert(port_in_words(record.cluster, port, true));
    return names.size() == record.scan->ports.size();
}

std::vector<Figure> figures_of(const Record& record, bool by_name) {
    const Sizing sizing = record.request.contains("--size") ? Sizing::exact : Sizing::chosen;
    if (record.scan) return directions_of(*record.scan, record.cluster, sizing, by_name);
    std::vector<Figure> figures;
    const auto workload = record.diagnosis ? record.diagnosis->plan : std::nullopt;
    for (const Measurement& measurement : record.measurements) {
        // A diagnosis that was cut short has rungs, and does not say which is the workload.
        const bool is_wanted = workload ? measurement.plan == *workload : measurement.role.empty();
        if (is_wanted && !measurement.samples.empty())
            figures.push_back(figure_of(measurement, record.cluster, workload ? sizing : Sizing::exact));
    }
    for (const Report& report : record.reports)
        std::ranges::move(figures_of(report), std::back_inserter(figures));
    return figures;
}

}  // namespace wiregap
