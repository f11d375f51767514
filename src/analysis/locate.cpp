#include "analysis/locate.hpp"

#include <fmt/ranges.h>

#include "analysis/steps.hpp"
#include "model/collectives.hpp"

namespace wiregap {
namespace {

Step open_in(unsigned parts, Step step) {
    step.parts = parts;
    return step;
}

// "node3 and node7", or "node3, node7, node8 and 5 more"
std::string some_of(std::vector<std::string> names) {
    constexpr std::size_t most = 4;
    if (names.size() > most) {
        const std::size_t more = names.size() - most + 1;
        names.resize(most);
        names.back() = fmt::format("{} more", more);
    }
    const std::string last = names.back();
    names.pop_back();
    return names.empty() ? last : fmt::format("{} and {}", fmt::join(names, ", "), last);
}

// Groups are held to the upper quartile of those that are like them, so that a few slow ones set no standard.
std::optional<Step> slow_groups(const Cluster& cluster, const Measurement& m) {
    const std::vector<std::vector<unsigned>> groups = ranks_by_node(m.plan.groups, m.plan.ranks());
    const auto kind_of = [&](const std::vector<unsigned>& group) {
        std::multiset<std::string> models;
        for (const unsigned rank : group) models.insert(cluster.gpu(rank, m.plan.gpu_of(rank).value()).model);
        return models;
    };
    std::map<std::multiset<std::string>, std::vector<ByteRate>> rates;
    for (std::size_t group = 0; group < groups.size(); ++group)
        rates[kind_of(groups[group])].push_back(m.group_rate(group));
    for (auto& [kind, alike] : rates) std::ranges::sort(alike);

    Step step = causes::slow_node_or_link.step(m.role, "");
    for (std::size_t group = 0; group < groups.size(); ++group) {
        const std::vector<ByteRate>& alike = rates[kind_of(groups[group])];
        const double factor = alike[3 * alike.size() / 4] / m.group_rate(group);
        if (factor <= counting_factor) continue;
        std::ranges::copy(groups[group], std::back_inserter(step.ranks));
        if (factor > step.factor) std::tie(step.factor, step.rate) = std::pair(factor, m.group_rate(group));
    }
    if (step.ranks.empty()) return std::nullopt;
    std::ranges::sort(step.ranks);
    step.evidence = fmt::format("With {}, the busbw on {} is {}, and on the others {}.", m.role,
                                some_of(hosts_of(cluster, step.ranks)), text(step.rate * m.bus_factor),
                                text(step.rate * step.factor * m.bus_factor));
    step.interval = {step.factor, step.factor};
    step.command = step.fixed_command = m.command;
    return step;
}

// How far even the fastest group is below the range of such a machine.
std::optional<Step> all_groups_slow(const Measurement& m, const Machine& machine) {
    const auto expected = expect_of_nccl(machine, m.plan.workload, m.plan.size);
    ByteRate fastest;
    for (std::size_t group = 0; group < m.group_times.size(); ++group)
        fastest = std::max(fastest, m.group_rate(group));
    if (!expected || fastest >= expected->low) return std::nullopt;
    Step step = causes::unexplained.step(
        m.role, fmt::format("With {}, the best busbw is {} already, where {} is the least to expect.", m.role,
                            text(fastest * m.bus_factor), text(expected->low * m.bus_factor)));
    step.factor = expected->low * counting_factor / fastest;
    return open_in(parts_of(machine), step);
}

void locate_in_nodes(Location& location, const Cluster& cluster, const Machine& machine,
                     const Measurement& m) {
    const Machine one = machine.with_nodes(1);
    if (auto slow = slow_groups(cluster, m)) {
        slow->remedy =
            "Drain that node. On it, run wiregap diagnose copy, nvidia-smi nvlink -s and nvidia-smi -q -d "
            "PERFORMANCE, and look for other processes on its GPUs.";
        // A node that is still faster than the whole job could ever be does not hold it back.
        const auto whole = expect_of_nccl(machine, m.plan.workload, m.plan.size);
        const bool is_harmless =
            whole &&
            slow->rate * m.bus_factor > whole->high * whole->bus_factor.value_or(1) * threshold::large_loss;
        (is_harmless ? location.harmless : location.proven).push_back(open_in(parts_of(one), *slow));
    } else if (const auto all = all_groups_slow(m, one)) {
        location.hints.push_back(*all);
    } else if (machine.nvlinks && machine.crosses_the_network()) {
        location.cleared |= part::nvlink;
        location.what_is_fine += " Each node alone is healthy.";
    }
}

void locate_in_pairs(Location& location, const Cluster& cluster, const Machine& machine,
                     const Measurement& m) {
    const Machine two = machine.with_nodes(2);
    if (auto slow = slow_groups(cluster, m)) {
        slow->remedy = "Run wiregap scan on those nodes and a good one, which tries each of their ports.";
        location.hints.push_back(open_in(parts_of(two), *slow));
    } else if (const auto all = all_groups_slow(m, two)) {
        location.hints.push_back(*all);
    } else if (expect_of_nccl(two, m.plan.workload, m.plan.size)) {
        location.what_is_fine += " Each pair of nodes is healthy.";
    }
}

struct RailRate {
    ByteRate rate;
    Edge pair;
    const Plan* plan;
};
using RailRates = std::vector<RailRate>;  // the slowest first

// The slowest rail is slow alone too.
Step slow_rail(const Record& record, const RailRates& rails, ByteRate usual, const Measurement& alone) {
    const Cluster& cluster = record.cluster;
    const auto [from, to] = alone.plan.pairs.at(0);
    const std::vector<unsigned>& ends = record.experiments.value().slow_ends;
    const auto port = [&](unsigned rank) { return cluster.describe(rank, alone.plan.devices[rank]); };
    const ByteRate good = std::min(rails[3 * rails.size() / 4].rate, usual);
    const bool stands_out = good / alone.rate() > counting_factor && usual / good <= counting_factor;
    const Measurement* on_host = find_measurement(record, RungKind::rail_on_host_memory);
    const bool is_at_the_gpu = is_surely_faster(on_host, alone);

    std::string words = fmt::format("Alone, {} to {} moves ", port(from), port(to));
    words += is_at_the_gpu ? "less on GPU memory than on host memory"
             : stands_out  ? "less than the other rails"
                           : "less than its ports can carry";
    Step step = step_from(is_at_the_gpu ? on_host->rate()
                          : stands_out  ? good
                                        : usual,
                          (stands_out ? causes::slow_node_or_link : causes::unexplained)
                              .step("the slowest rail", words,
                                    is_at_the_gpu ? "Run wiregap topo as root on that host, which reads ACS, "
                                                    "the IOMMU and the PCIe link of the GPU."
                                                  : "Check that port's cable, its switch port and any rate "
                                                    "limit on it, with mlxlink and mlnx_qos."),
                          alone);
    step.parts = is_at_the_gpu ? part::gpu_to_nic : part::network | part::wire;
    if (ends.size() == 1) step.evidence += fmt::format(" {} is slow with a third node too.", port(ends[0]));

    std::set<unsigned> slow, fast;
    std::vector<std::string> others;
    for (const auto& [rate, pair, plan] : rails) {
        (usual / rate > counting_factor ? slow : fast).insert({pair.from, pair.to});
        if (stands_out && good / rate > counting_factor && !std::set{from, to}.contains(pair.from) &&
            !std::set{from, to}.contains(pair.to))
            others.push_back(fmt::format("{} to {} ({})",
                                         cluster.describe(pair.from, plan->devices[pair.from]),
                                         cluster.describe(pair.to, plan->devices[pair.to]), text(rate)));
    }
    if (!others.empty())
        step.remedy += fmt::format(
            " Then run wiregap scan, since these rails were slow too while all ran: {}.", some_of(others));
    std::ranges::set_difference(fast, slow, std::back_inserter(step.fast_ranks));
    if (stands_out) step.ranks = ends.empty() ? std::vector{from, to} : ends;
    return step;
}

void locate_in_rails(Location& location, const Record& record, const Machine& machine) {
    RailRates rails;
    const Measurement* all = nullptr;
    for (const Rung& rung : record.experiments.value().rungs)
        if (const Measurement* wave =
                rung.kind == RungKind::rails ? find_measurement(record, rung.plan) : nullptr) {
            all = wave;
            for (std::size_t i = 0; i < wave->plan.pairs.size(); ++i)
                rails.push_back({wave->pair_rate(i), wave->plan.pairs[i], &wave->plan});
        }
    if (all == nullptr || machine.nics == 0) return;
    std::ranges::stable_sort(rails, {}, &RailRate::rate);
    const bool on_gpus = all->plan.gpu.has_value();
    const ByteRate usual = machine.rail(on_gpus);
    if (usual / rails[0].rate <= counting_factor) {
        location.cleared |= part::network | (on_gpus ? part::gpu_to_nic : 0);
        location.what_is_fine += fmt::format(" Every rail carries {} or more on {} memory.",
                                             text(rails[0].rate), on_gpus ? "GPU" : "host");
        return;
    }

    const Measurement* alone = find_measurement(record, RungKind::slowest_rail);
    if (alone == nullptr) return;
    if (usual / alone->rate() > counting_factor) {
        Step step = slow_rail(record, rails, usual, *alone);
        const bool is_proven = counts(step) && (!step.ranks.empty() || step.parts == part::gpu_to_nic);
        (is_proven ? location.proven : location.hints).push_back(std::move(step));
        return;
    }
    Step shared = causes::shared_bottleneck.step(
        "all rails at once", fmt::format("The slowest rail moves {} alone, and {} while all run.",
                                         text(alone->rate()), text(rails[0].rate)));
    shared.factor = alone->rate() / rails[0].rate;
    shared.fixed_command = alone->command;
    location.hints.push_back(open_in(part::wire | part::network, shared));
}

}  // namespace

Location locate(const Record& record, const Machine& machine, bool trusts_groups) {
    Location location;
    const auto groups = [&](RungKind kind) {
        return trusts_groups ? find_measurement(record, kind) : nullptr;
    };
    if (const Measurement* m = groups(RungKind::each_node))
        locate_in_nodes(location, record.cluster, machine, *m);
    locate_in_rails(location, record, machine);
    if (const Measurement* m = groups(RungKind::node_pairs))
        locate_in_pairs(location, record.cluster, machine, *m);
    std::ranges::sort(location.proven, std::greater(), &Step::factor);
    return location;
}

}  // namespace wiregap
