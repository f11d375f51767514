// A fault that all the hosts of a leaf share is the leaf's.
#include <fmt/format.h>

#include <algorithm>

#include "scan/findings/findings.hpp"

namespace wiregap {
namespace {

class Leaves {
public:
    Leaves(const Record& record, Speeds& speeds)
        : record_(record), scan_(record.scan.value()), speeds_(speeds) {
        for (unsigned port = 0; port < scan_.ports.size(); ++port)
            if (!scan_.ports[port].leaf.empty()) ports_[scan_.ports[port].leaf].push_back(port);
    }

    std::vector<Finding> take_findings() {
        for (const auto& [leaf, ports] : ports_) judge_ports(leaf, ports);
        judge_routes();
        return findings_;
    }

private:
    const std::string& leaf_of(unsigned port) const { return scan_.ports[port].leaf; }
    unsigned host_of(unsigned port) const { return record_.cluster.ranks[scan_.ports[port].rank].host; }
    bool leaves(Edge edge, const std::string& leaf) const {
        return (leaf_of(edge.from) == leaf) != (leaf_of(edge.to) == leaf);
    }

    // Whether its ports are fast among themselves, if that was measured.
    std::optional<bool> is_fast_inside(const std::string& leaf) const {
        std::vector<double> rates;
        for (const PairTest& test : scan_.tests)
            if (test.rate() && leaf_of(test.ports.from) == leaf && leaf_of(test.ports.to) == leaf &&
                host_of(test.ports.from) != host_of(test.ports.to))
                rates.push_back(median(test.rates));
        if (rates.empty()) return std::nullopt;
        return ByteRate{upper_quartile(rates)} / speeds_.together.value() >= speeds_.line;
    }

    // Takes the suspicions that the finding explains off the hosts.
    void accuse(const std::string& what, const std::string& why, auto is_explained) {
        std::vector<const PairTest*> trials;
        for (const SlowEnd& suspect : speeds_.suspects)
            if (is_explained(suspect) && suspect.standing == Standing::guilty)
                std::ranges::copy(suspect.trials, std::back_inserter(trials));
        std::erase_if(speeds_.suspects, is_explained);
        const bool by_cpu = is_bound_by_cpu(trials);
        findings_.push_back(causes::slow_switch.finding(
            by_cpu ? Severity::note : Severity::problem, {},
            fmt::format("Through {}, a pair alone moves {}, where a good pair moves {}. {}{}", what,
                        text(middle_of(trials)), text(speeds_.alone.value()), why,
                        by_cpu ? " A CPU may have been the limit, not a link." : ""),
            "", command_for(record_, trials[0]->ports, Command::bench)));
    }

    void judge_ports(const std::string& leaf, const std::vector<unsigned>& ports) {
        const auto is_under_it = [&](const SlowEnd& suspect) {
            return suspect.standing != Standing::cleared &&
                   (suspect.side ? leaf_of(suspect.side->port) == leaf : leaves(suspect.next, leaf));
        };
        std::set<unsigned> slow, guilty_hosts;
        for (const SlowEnd& suspect : speeds_.suspects) {
            if (!suspect.side || !is_under_it(suspect)) continue;
            slow.insert(suspect.side->port);
            if (suspect.standing == Standing::guilty) guilty_hosts.insert(host_of(suspect.side->port));
        }
        if (guilty_hosts.size() < 2 || 4 * slow.size() < 3 * ports.size()) return;
        const auto inside = is_fast_inside(leaf);
        accuse((inside == true ? "the uplinks of switch " : "switch ") + leaf,
               fmt::format("{} of its {} are slow with those of other switches{}.", slow.size(),
                           counted(ports.size(), "port"),
                           !inside   ? ""
                           : *inside ? ", and fast among themselves"
                                     : ", and among themselves too"),
               is_under_it);
    }

    // Routes between ports that are fast with others. Which of two leaves it is takes a third to tell.
    void judge_routes() {
        std::vector<Edge> routes;
        for (const SlowEnd& suspect : speeds_.suspects)
            if (!suspect.side && suspect.standing == Standing::guilty) routes.push_back(suspect.next);
        std::set<std::string> common;
        for (const auto& [leaf, ports] : ports_)
            if (!routes.empty() &&
                std::ranges::all_of(routes, [&, &leaf = leaf](Edge route) { return leaves(route, leaf); }) &&
                is_fast_inside(leaf) != false)
                common.insert(leaf);
        if (common.empty()) return;
        accuse(common.size() == 1
                   ? "the uplinks of switch " + *common.begin()
                   : fmt::format("the uplinks between switches {}", fmt::join(common, " and ")),
               fmt::format("That holds for {}, such as {}, whose ports are fast with others.",
                           counted(routes.size(), "route"), describe(record_, routes[0])),
               [&](const SlowEnd& suspect) {
                   return !suspect.side && std::ranges::any_of(common, [&](const std::string& leaf) {
                       return leaves(suspect.next, leaf);
                   });
               });
    }

    const Record& record_;
    const Scan& scan_;
    Speeds& speeds_;
    std::map<std::string, std::vector<unsigned>> ports_;  // by leaf
    std::vector<Finding> findings_;
};

}  // namespace

std::vector<Finding> take_switch_findings(const Record& record, Speeds& speeds) {
    return Leaves(record, speeds).take_findings();
}

}  // namespace wiregap
