#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "causes/steps.hpp"
#include "expect/formulas.hpp"
#include "expect/gpu.hpp"
#include "scan/findings/findings.hpp"

namespace wiregap {
namespace {

std::string shortfall(ByteRate rate, ByteRate usual) {
    return fmt::format("{}, {:.0f}% below", text(rate), 100 * (1 - rate / usual));
}

std::string check_of(const Record& record, Edge ports, ByteRate rate, ByteRate usual) {
    return command_for(record, ports,
                       usual / rate > threshold::loss_for_a_diagnosis ? Command::diagnose : Command::bench);
}

// A rate that a core may have set accuses no hardware.
Finding loss_of_speed(const Cause& cause, std::vector<unsigned> ranks, std::string evidence,
                      std::string remedy, std::string command, bool by_cpu) {
    if (by_cpu) {
        evidence += " A CPU may have been the limit, not a link.";
        remedy =
            "Rule out a busy or slow CPU first: diagnose one pair, or scan with fewer ranks on a machine.";
    }
    return cause.finding(by_cpu ? Severity::note : Severity::problem, std::move(ranks), std::move(evidence),
                         std::move(remedy), std::move(command));
}

void add_sides(const Record& record, const Speeds& speeds, ByteRate alone, std::vector<Finding>& findings) {
    std::vector<Side> sides;
    std::map<std::size_t, const SlowEnd*> by_side;
    for (const SlowEnd& suspect : speeds.suspects) {
        if (!suspect.side || suspect.standing != Standing::guilty) continue;
        sides.push_back(*suspect.side);
        by_side[suspect.side->number()] = &suspect;
    }
    for (const Culprit& culprit : culprits_among(record, sides)) {
        std::vector<std::string> losses;
        std::vector<const PairTest*> trials;
        for (const bool sends : {true, false}) {
            if (!(sends ? culprit.sends : culprit.receives)) continue;
            trials.clear();
            for (const unsigned port : culprit.ports)
                std::ranges::copy(by_side[Side{port, sends}.number()]->trials, std::back_inserter(trials));
            losses.push_back(
                fmt::format("{} at {}", sends ? "sends" : "receives", shortfall(middle_of(trials), alone)));
        }
        const SlowEnd& first = *by_side[Side{culprit.ports[0], culprit.sends}.number()];
        findings.push_back(loss_of_speed(
            causes::slow_node_or_link, ranks_of(record.scan.value(), culprit.ports),
            fmt::format("{}{} {} the {} of a good pair. It was slow in the survey, with {}, and again alone "
                        "with good ones, {} times, which gave these rates.",
                        culprit.ports.size() == 1 ? "" : "Each of ", describe(record, culprit.ports),
                        fmt::join(losses, ", and "), text(alone), counted(first.surveyed.size(), "partner"),
                        rates_of(first.trials).size()),
            "Drain the host, and check that NIC's cable, switch port, error counters and PCIe link.",
            check_of(record, first.next, middle_of(first.trials), alone), is_bound_by_cpu(trials)));
    }
}

void add_pairs(const Record& record, const Speeds& speeds, ByteRate alone, std::vector<Finding>& findings) {
    const Scan& scan = record.scan.value();
    for (const SlowEnd& suspect : speeds.suspects) {
        if (suspect.side || suspect.standing != Standing::guilty) continue;
        const auto is_fast_elsewhere = [&](Side side) {
            return std::ranges::any_of(scan.tests, [&](const PairTest& other) {
                return other.ports == side.with(side.partner_in(other.ports)) &&
                       other.rate().value_or(ByteRate{}) / alone >= speeds.line;
            });
        };
        const bool is_route = std::ranges::all_of(sides_of(suspect.next), is_fast_elsewhere);
        findings.push_back(loss_of_speed(
            causes::slow_node_or_link, ranks_of(scan, {suspect.next.from, suspect.next.to}),
            fmt::format(
                "One pair, {}, moves {} the {} of a good pair, also when alone. {}",
                describe(record, suspect.next), shortfall(middle_of(suspect.trials), alone), text(alone),
                is_route ? "Both ports are fast with others, so it is the route between them."
                         : "Without another partner, the sender and the receiver cannot be told apart."),
            is_route ? "Check the switches and cables on that route. More queue pairs, with --qps, take more "
                       "routes."
                     : "Scan again with a third host.",
            check_of(record, suspect.next, middle_of(suspect.trials), alone),
            is_bound_by_cpu(suspect.trials)));
    }
}

// What a host was not built to feed all its ports through, if the pairs of this step filled it.
std::optional<std::string> limit_by_design(const Record& record, unsigned step) {
    const Scan& scan = record.scan.value();
    std::vector<double> in_memory(record.cluster.hosts.size());
    std::map<std::tuple<unsigned, std::string, bool>, std::vector<double>>
        on_links;  // by host, card and direction
    for (const PairTest& test : scan.tests) {
        if (test.step != step || test.rates.empty()) continue;
        for (const unsigned end : {test.ports.from, test.ports.to}) {
            const ScanPort& port = scan.ports[end];
            const unsigned host = record.cluster.ranks[port.rank].host;
            if (port.gpu && !record.cluster.why_staged) continue;
            if ((in_memory[host] += median(test.rates)) >= threshold::busy_memory.bytes_per_s)
                return "A host's ports then move as much as its DRAM may give them, so host memory cannot "
                       "show whether the fabric has more.";
            for (const PcieLink& link : record.cluster.port(port.rank, port.device).nic->pcie) {
                std::vector<double>& flows = on_links[{host, card_of(link), end == test.ports.from}];
                flows.push_back(median(test.rates));
                if (flows.size() > 1 && !link.is_downgraded() &&
                    causes::full_pcie(link, {std::reduce(flows.begin(), flows.end())}))
                    return fmt::format("Several ports share the PCIe link of {} by design, and fill it.",
                                       link.address);
            }
        }
    }
    return std::nullopt;
}

Finding finding_of(const Record& record, const Crowding& crowding, double line) {
    const Scan& scan = record.scan.value();
    const ByteRate alone = middle_of(crowding.alone);
    std::vector<std::string> slow;
    std::set<std::string> leaves;
    bool is_between_leaves = true;
    std::size_t all = 0;
    for (const PairTest& test : scan.tests) {
        const auto rate = test.step == crowding.replayed.back()->step ? test.rate() : std::nullopt;
        all += rate ? 1 : 0;
        if (!rate || *rate / alone >= line) continue;
        const std::string &from = scan.ports[test.ports.from].leaf, &to = scan.ports[test.ports.to].leaf;
        is_between_leaves = is_between_leaves && from != to && !from.empty() && !to.empty();
        leaves.insert({from, to});
        slow.push_back(
            fmt::format("{}:{}", scan.ports[test.ports.from].rank, scan.ports[test.ports.to].rank));
    }
    if (const auto limit = limit_by_design(record, crowding.replayed.back()->step))
        return causes::shared_by_design.finding(
            Severity::note, {},
            fmt::format("A pair moves {} alone and {} among the others. {}", text(alone),
                        text(middle_of(crowding.replayed)), *limit),
            "To load the fabric from GPU memory, give --memory cuda.");
    return loss_of_speed(
        causes::shared_bottleneck, {},
        fmt::format("Pairs are fast alone and slow together, as behind a shared uplink. From {}, the rate is "
                    "{} alone and {} among {} pairs, each "
                    "measured twice. The slow pairs of ranks there were {}.{}",
                    describe(record, crowding.surveyed->ports), text(alone),
                    text(middle_of(crowding.replayed)), all, some_of(slow),
                    is_between_leaves && !slow.empty() ? " They all cross the uplinks of switches " +
                                                             some_of({leaves.begin(), leaves.end()}) +
                                                             ", so it lies there or in a tier above."
                                                       : ""),
        "", "", is_bound_by_cpu(crowding.replayed));
}

// The faster pairs, alone or together, against their own ceilings.
void add_against_rating(const Record& record, std::vector<Finding>& findings) {
    std::map<Purpose, std::vector<std::pair<double, const PairTest*>>> shares;
    std::vector<const PairTest*> all;
    for (const PairTest& test : record.scan.value().tests) {
        const auto rate = test.rate();
        if (!rate || !test.ceiling || test.purpose == Purpose::reach) continue;
        shares[test.purpose].emplace_back(*rate / *test.ceiling, &test);
        all.push_back(&test);
    }
    std::pair<double, const PairTest*> best{};
    for (const Purpose purpose : {Purpose::survey, Purpose::control}) {
        auto& own = shares[purpose];
        if (own.empty()) continue;
        const auto at = own.begin() + static_cast<std::ptrdiff_t>(divide_up(3 * (own.size() - 1), 4));
        std::ranges::nth_element(own, at);
        best = std::max(*at, best);
    }
    const auto [share, test] = best;
    if (test == nullptr) return;
    const ByteRate rate = test->rate().value_or(ByteRate{});
    const std::string words =
        fmt::format("a good pair reaches {}, which is {:.0f}% of the {} that its path allows.", text(rate),
                    100 * share, text(rate / share));
    if (share > ceiling_tolerance)
        findings.push_back(causes::above_ceiling.finding(
            Severity::note, {}, "In short samples " + words,
            "Check --link-rate. A shaper lets the start of each sample pass unslowed; a "
            "larger --budget makes the samples longer."));
    if (share * counting_factor >= 1) return;
    const ScanPort& sender = record.scan.value().ports[test->ports.from];
    const auto link = narrowest_of(record.cluster.port(sender.rank, sender.device).nic->pcie);
    if (auto full = link ? causes::full_pcie(*link, rate) : std::nullopt) {
        full->evidence += fmt::format(": {}.", text(rate));
        full->fixed_command = check_of(record, test->ports, rate, rate / share);
        return findings.push_back(causes::finding_from(*full, full->layer != Layer::accounting));
    }
    // One tcp stream seldom fills a fast port.
    const bool by_cpu =
        is_bound_by_cpu(all) || (transport_of(record.cluster).uses_sockets && !record.cluster.link_rate);
    findings.push_back(
        loss_of_speed(causes::link_rate_low, {}, "The cluster is slow everywhere: " + words,
                      "No one host is to blame. Diagnose one pair to find what they all have in common.",
                      check_of(record, test->ports, rate, rate / share), by_cpu));
}

}  // namespace

ByteRate middle_of(const std::vector<const PairTest*>& tests) { return {median(rates_of(tests))}; }

bool is_bound_by_cpu(const std::vector<const PairTest*>& tests) {
    return 2 * std::ranges::count(tests, true, &PairTest::bound_by_cpu) > std::ssize(tests);
}

std::vector<Finding> findings_of(const Record& record, const Speeds& speeds) {
    std::vector<Finding> findings;
    if (speeds.alone) {
        add_sides(record, speeds, *speeds.alone, findings);
        add_pairs(record, speeds, *speeds.alone, findings);
    }
    if (speeds.crowding && speeds.crowding->standing == Standing::guilty)
        findings.push_back(finding_of(record, *speeds.crowding, speeds.line));
    if (crosses_links(record.cluster, record.scan.value())) add_against_rating(record, findings);
    return findings;
}

}  // namespace wiregap
