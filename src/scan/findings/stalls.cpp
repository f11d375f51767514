// Which ports and pairs of a scan stalled.

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "scan/findings/findings.hpp"

namespace wiregap {
namespace {

using PortPair = std::pair<unsigned, unsigned>;
PortPair ports_of(const PairTest& test) { return std::minmax(test.ports.from, test.ports.to); }

void add(StallTally& tally, const StallTally& more) {
    tally.stalls.insert(tally.stalls.end(), more.stalls.begin(), more.stalls.end());
    tally.moving += more.moving;
}

class StallJudge {
public:
    explicit StallJudge(const Record& record)
        : record_(record), scan_(record.scan.value()), moving_(scan_.ports.size()) {
        for (const PairTest& test : scan_.tests) {
            merge(link_downs_, test.link_downs);
            for (const Side side : sides_of(test.ports)) moving_[side.port] += test.moving;
            for (const Stall& stall : test.stalls) {
                // A pair that never works again is unreachable, which is another finding.
                if (test.failure && !works_after(test)) continue;
                (stall.off_core_rank ? of_hosts_[*stall.off_core_rank] : of_pairs_[ports_of(test)])
                    .stalls.push_back(stall);
            }
        }
        for (const PairTest& test : scan_.tests)
            if (const auto pair = of_pairs_.find(ports_of(test)); pair != of_pairs_.end())
                pair->second.moving += test.moving;
    }

    std::vector<Finding> judge() && {
        accuse_ports();
        add_pairs();
        add_hosts();
        return std::move(findings_);
    }

    std::vector<Retest> retests(const Reach& reach) && {
        // Each is about a second of traffic.
        constexpr std::ptrdiff_t most_tries = 3;
        accuse_ports();
        if (stalls_everywhere()) return {};
        std::vector<std::ptrdiff_t> tries(scan_.ports.size());
        for (const PairTest& test : scan_.tests)
            if (test.purpose == Purpose::suspect) ++tries[test.ports.from];
        std::multimap<Seconds, PortPair, std::greater<>> worst_first;
        for (const auto& [pair, tally] : of_pairs_)
            if (matters(pair)) worst_first.emplace(tally.lost(), pair);
        const Partners partners(record_.cluster, scan_);
        std::vector<Retest> wanted;
        for (const auto& [lost, pair] : worst_first) {
            for (const unsigned port : {pair.first, pair.second}) {
                const Side side{port, true};
                const auto third = partners.choose(side, 0, reach.rails_apart, [&](Side other) {
                    return reach.works(other) && !of_pairs_.contains(std::minmax(port, other.port)) &&
                           !accused_.contains(other.port);
                });
                if (third && tries[port] < most_tries && reach.works(side))
                    wanted.push_back({Purpose::suspect, {side.with(*third)}});
            }
            if (!wanted.empty()) break;
        }
        return wanted;
    }

private:
    void accuse_ports() {
        for (const LinkDowns& downs : link_downs_)
            for (unsigned port = 0; port < scan_.ports.size(); ++port)
                if (scan_.ports[port].rank == downs.rank && scan_.ports[port].device == downs.device)
                    accuse(port, fmt::format("During the scan, {}.", describe(record_.cluster, downs)));
        if (!stalls_everywhere())
            while (const auto port = port_in_most_stalls()) accuse(*port, "");
    }

    // A pair's stalls are also set against all the traffic of its ports, since one hiccup is large beside its
    // own.
    bool matters(PortPair pair) const {
        const StallTally& own = of_pairs_.at(pair);
        return own.is_proven() ||
               StallTally{own.stalls, std::min(moving_[pair.first], moving_[pair.second])}.is_costly();
    }

    bool works_after(const PairTest& failed) const {
        return std::ranges::any_of(scan_.tests, [&](const PairTest& later) {
            return later.ports == failed.ports && later.step > failed.step && !later.failure;
        });
    }

    // Of the pairs that no port has been blamed for yet.
    std::pair<StallTally, std::vector<unsigned>> stalls_and_partners(unsigned port) const {
        StallTally tally;
        std::vector<unsigned> partners;
        for (const auto& [pair, own] : of_pairs_) {
            if (pair.first != port && pair.second != port) continue;
            add(tally, own);
            partners.push_back(pair.first + pair.second - port);
        }
        tally.moving = moving_[port];
        return {tally, partners};
    }

    std::map<unsigned, std::size_t> partner_counts() const {
        std::map<unsigned, std::size_t> counts;
        for (const auto& [pair, tally] : of_pairs_)
            for (const unsigned port : {pair.first, pair.second}) ++counts[port];
        return counts;
    }

    // Most ports stalled with several partners, and none with twice as many as the others. A switch may pause
    // all.
    bool stalls_everywhere() const {
        std::vector<double> counts(scan_.ports.size());
        for (const auto& [port, count] : partner_counts()) counts[port] = real(count);
        return !of_pairs_.empty() && median(counts) >= 2 && std::ranges::max(counts) < 2 * median(counts);
    }

    // One partner cannot tell which of the two is at fault, and a hiccup with a second does not change that.
    bool follow(unsigned port) const {
        const auto [all, partners] = stalls_and_partners(port);
        const auto with = [&](unsigned partner) -> const StallTally& {
            return of_pairs_.at(std::minmax(port, partner));
        };
        const unsigned worst =
            std::ranges::max(partners, {}, [&](unsigned partner) { return with(partner).lost(); });
        StallTally others{{}, all.moving};
        for (const unsigned partner : partners)
            if (partner != worst) add(others, {with(partner).stalls});
        return all.is_proven() &&
               (others.is_proven() || others.lost() >= all.lost() * threshold::share_with_other_partners);
    }

    std::optional<unsigned> port_in_most_stalls() const {
        std::optional<unsigned> worst;
        std::size_t most = 1;
        for (const auto& [port, count] : partner_counts()) {
            if (count <= most || !follow(port)) continue;
            worst = port;
            most = count;
        }
        return worst;
    }

    void accuse(unsigned port, const std::string& proof) {
        const auto [tally, partners] = stalls_and_partners(port);
        std::string evidence = proof;
        if (!partners.empty())
            evidence = fmt::format("The traffic of {} stopped while its ranks were running, with {}: {}.{}{}",
                                   describe(record_, std::vector{port}), counted(partners.size(), "partner"),
                                   tally.describe(), proof.empty() ? "" : " ", proof);
        const unsigned partner = partners.empty() ? (port == 0 ? 1 : 0) : partners.front();
        findings_.push_back(causes::stalls.finding(Severity::problem, {scan_.ports[port].rank}, evidence, "",
                                                   command_for(record_, {port, partner})));
        accused_.insert(port);
        std::erase_if(of_pairs_, [&](const auto& entry) {
            return entry.first.first == port || entry.first.second == port;
        });
    }

    // What is left follows no port.
    void add_pairs() {
        StallTally all;
        std::vector<unsigned> ports;
        std::optional<PortPair> worst;
        // Single hiccups of unrelated pairs do not add up to a fault.
        const bool is_everywhere = stalls_everywhere();
        bool is_proven = false;
        for (const auto& [pair, tally] : of_pairs_) {
            if (!is_everywhere && !matters(pair)) continue;
            is_proven = is_proven || tally.is_proven();
            add(all, tally);
            ports.insert(ports.end(), {pair.first, pair.second});
            if (!worst || tally.lost() > of_pairs_.at(*worst).lost()) worst = pair;
        }
        if (is_everywhere) all.moving = std::reduce(moving_.begin(), moving_.end()) / 2;
        is_proven = is_proven || (is_everywhere && all.is_proven());
        if (!worst || (!is_proven && !all.is_costly())) return;
        const std::string between = fmt::format("{} and {}", describe(record_, std::vector{worst->first}),
                                                describe(record_, std::vector{worst->second}));
        const bool is_one_pair = ports.size() == 2;
        findings_.push_back(causes::stalls.finding(
            is_proven ? Severity::problem : Severity::note,
            is_one_pair ? ranks_of(scan_, ports) : std::vector<unsigned>(),
            is_one_pair
                ? fmt::format("The traffic between {} stopped while both ranks were running: {}. No other "
                              "pair shows which of the two is at fault.",
                              between, all.describe())
                : fmt::format("The traffic of {} pairs stopped while their ranks were running, and no one "
                              "port explains it: {}. The worst pair is {}.",
                              ports.size() / 2, all.describe(), between),
            "", command_for(record_, {worst->first, worst->second})));
    }

    void add_hosts() {
        for (auto& [rank, tally] : of_hosts_) {
            for (unsigned port = 0; port < scan_.ports.size(); ++port)
                if (scan_.ports[port].rank == rank) tally.moving += moving_[port];
            if (tally.factor() <= counting_factor) continue;
            const Step step = causes::host_stalls_step(record_.cluster, tally);
            findings_.push_back(
                causes::stalls.finding(Severity::note, step.ranks, step.evidence, step.remedy));
        }
    }

    const Record& record_;
    const Scan& scan_;
    std::vector<Seconds> moving_;  // by port
    std::map<PortPair, StallTally> of_pairs_;
    std::map<unsigned, StallTally> of_hosts_;  // by the rank that was not running
    std::vector<LinkDowns> link_downs_;
    std::set<unsigned> accused_;
    std::vector<Finding> findings_;
};

}  // namespace

std::vector<Finding> stall_findings_of(const Record& record) {
    return crosses_links(record.cluster, record.scan.value()) ? StallJudge(record).judge()
                                                              : std::vector<Finding>();
}

std::vector<Retest> stall_retests_of(const Record& record, const Reach& reach) {
    return crosses_links(record.cluster, record.scan.value()) ? StallJudge(record).retests(reach)
                                                              : std::vector<Retest>();
}

std::optional<Finding> uneven_port_of(const Record& record) {
    const Scan& scan = record.scan.value();
    // The time that each port's samples took for a byte, and what their medians promise.
    std::vector<std::pair<double, double>> times(scan.ports.size());
    for (const PairTest& test : scan.tests) {
        if (test.purpose != Purpose::survey || test.failure || test.bound_by_cpu) continue;
        for (const Side side : sides_of(test.ports)) {
            for (const double rate : test.rates) times[side.port].first += 1 / rate;
            times[side.port].second += real(test.rates.size()) / median(test.rates);
        }
    }
    const auto factor = [](const auto& time) { return time.second > 0 ? time.first / time.second : 1; };
    const auto worst = std::ranges::max_element(times, {}, factor);
    if (worst == times.end() || factor(*worst) <= counting_factor || !crosses_links(record.cluster, scan))
        return std::nullopt;
    const auto port = static_cast<unsigned>(worst - times.begin());
    return causes::stalls.finding(
        Severity::note, {scan.ports[port].rank},
        fmt::format("Some samples of {} were far slower than the others: all its bytes over all its time "
                    "are {:.0f}% below its medians.",
                    describe(record, std::vector{port}), 100 * (1 - 1 / factor(*worst))),
        "Diagnose that port, which shows whether its traffic stops.",
        command_for(record, {port, port == 0 ? 1U : 0U}));
}

}  // namespace wiregap
