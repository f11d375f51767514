#include "scan/reach.hpp"

#include <algorithm>
#include <cmath>

namespace wiregap {
namespace {

constexpr std::size_t most_attempts = 4;
// So many pairs that failed twice show that the others' single failures are no accidents.
constexpr std::size_t enough_blocked = 16;

class ReachJudge {
public:
    ReachJudge(const Cluster& cluster, const Scan& scan)
        : scan_(scan),
          partners_(cluster, scan),
          histories_(2 * scan.ports.size()),
          reach_{std::vector<bool>(scan.ports.size()), std::vector<Reach::Failures>(histories_.size())},
          busy_(cluster.ranks.size()) {
        std::vector<bool> lost(cluster.ranks.size());
        for (const LostRank& loss : scan.lost) lost[loss.rank] = true;
        for (std::size_t port = 0; port < scan.ports.size(); ++port)
            reach_.gone[port] = lost[scan.ports[port].rank];
    }

    Reach judge() && {
        for (const PairTest& test : scan_.tests)
            for (const Side side : sides_of(test.ports))
                if (!test.failure) histories_[side.number()].last_reached = side.partner_in(test.ports);
        reach_.rails_apart = are_rails_apart();
        follow_failures();
        const std::size_t needed = witnesses_needed();
        for (std::size_t number = 0; number < histories_.size(); ++number)
            judge_side(Side::numbered(number), needed);
        judge_pairs();
        return std::move(reach_);
    }

private:
    struct History {
        std::optional<unsigned> last_reached;
        std::vector<const PairTest*> streak;  // its failures since
    };

    bool has_worked(Side side) const { return histories_[side.number()].last_reached.has_value(); }

    bool counts(const PairTest& test) const {
        return test.failure && !test.wrong_data && !reach_.gone[test.ports.from] &&
               !reach_.gone[test.ports.to] && !(reach_.rails_apart && partners_.cross_rails(test.ports));
    }

    bool are_rails_apart() const {
        std::set<std::pair<unsigned, unsigned>> failed;
        for (const PairTest& test : scan_.tests) {
            const Edge edge = test.ports;
            if (!partners_.cross_rails(edge) || partners_.share_host(edge)) continue;
            if (!test.failure) return false;
            if (failed.size() < 2 && counts(test) && has_worked({edge.from, true}) &&
                has_worked({edge.to, false}))
                failed.insert(std::minmax(edge.from, edge.to));
        }
        return failed.size() > 1;
    }

    void follow_failures() {
        for (const PairTest& test : scan_.tests) {
            if (counts(test)) {
                auto& [failures, has_worked_since] = pairs_[test.ports];
                failures = {&test, failures.count + 1};
                has_worked_since = false;
                for (const Side side : sides_of(test.ports))
                    histories_[side.number()].streak.push_back(&test);
            } else if (!test.failure) {
                if (const auto pair = pairs_.find(test.ports); pair != pairs_.end())
                    pair->second.second = true;
                for (const Side side : sides_of(test.ports)) histories_[side.number()].streak.clear();
            }
        }
    }

    // In a divided network a sound port too may fail with several partners in a row.
    std::size_t witnesses_needed() const {
        double failed = 0;
        double all = 1;
        for (const PairTest& test : scan_.tests) {
            const auto is_sound = [&](Side side) {
                return has_worked(side) && histories_[side.number()].streak.size() < 2;
            };
            if (test.purpose != Purpose::survey || !std::ranges::all_of(sides_of(test.ports), is_sound))
                continue;
            all += 1;
            failed += counts(test) ? 1 : 0;
        }
        const double by_chance =
            failed == 0 ? 0 : std::log(0.01 / real(histories_.size())) / std::log(failed / all);
        return std::max(static_cast<std::size_t>(std::ceil(by_chance)), 3UL);
    }

    void judge_side(Side side, std::size_t needed) {
        const auto& [last_reached, streak] = histories_[side.number()];
        if (streak.empty()) return;
        std::set<unsigned> witnesses;
        std::size_t attempts = 0;
        for (const PairTest* test : streak) {
            if (const unsigned partner = side.partner_in(test->ports); has_worked(side.facing(partner)))
                witnesses.insert(partner);
            attempts += test->purpose == Purpose::reach ? 1 : 0;
        }
        std::optional<unsigned> next = last_reached;
        const bool has_lost_a_partner = !next || reach_.gone[*next] || witnesses.contains(*next);
        if (has_lost_a_partner && witnesses.size() < needed)
            next = partners_.choose(side, attempts, reach_.rails_apart, [&](Side other) {
                return has_worked(other) && !reach_.gone[other.port] && !witnesses.contains(other.port);
            });
        if (has_lost_a_partner && witnesses.size() >= (next ? needed : 2)) {
            reach_.cut_off[side.number()] = {streak.back(), static_cast<unsigned>(witnesses.size())};
        } else if (next && attempts < std::min(most_attempts, streak.size())) {
            try_again(side.with(*next));
        }
    }

    void judge_pairs() {
        for (const auto& [edge, pair] : pairs_)
            if (reach_.works({edge.from, true}) && reach_.works({edge.to, false}))
                (pair.second ? reach_.flaky : reach_.blocked).push_back(pair.first);
        const auto is_sure = [](const Reach::Failures& failures) { return failures.count > 1; };
        if (static_cast<std::size_t>(std::ranges::count_if(reach_.blocked, is_sure)) >= enough_blocked)
            return;
        for (const Reach::Failures& failures : reach_.blocked)
            if (!is_sure(failures)) try_again(failures.last->ports);
    }

    void try_again(Edge edge) {
        const unsigned a = scan_.ports[edge.from].rank;
        const unsigned b = scan_.ports[edge.to].rank;
        if (busy_[a] || busy_[b]) return;
        busy_[a] = busy_[b] = true;
        reach_.to_try.push_back(edge);
    }

    const Scan& scan_;
    Partners partners_;
    std::vector<History> histories_;
    Reach reach_;
    std::vector<bool> busy_;  // by rank, in the next try
    std::map<Edge, std::pair<Reach::Failures, bool>> pairs_;
};

}  // namespace

Reach reach_of(const Cluster& cluster, const Scan& scan) { return ReachJudge(cluster, scan).judge(); }

}  // namespace wiregap
