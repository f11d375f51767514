#include "scan/speeds.hpp"

#include <algorithm>
#include <cmath>

#include "model/thresholds.hpp"

namespace wiregap {
namespace {

constexpr std::size_t most_trials = 2 * trials_to_convict;
constexpr std::size_t most_replays = 4;
constexpr std::size_t trials_a_round = 64, trials_a_control = 8;

// The standard deviation of the logarithms, such that one stall does not count.
double spread_of(const std::vector<double>& rates) {
    const double middle = median(rates);
    std::vector<double> distances;
    distances.reserve(rates.size());
    for (const double rate : rates) distances.push_back(std::abs(std::log(rate / middle)));
    return 1.48 * median(distances);
}

// Of three normal values, the median range is 1.59 standard deviations.
double spread_inside(const std::vector<const PairTest*>& tests) {
    std::vector<double> ranges;
    for (const PairTest* test : tests) {
        const auto [least, most] = std::ranges::minmax(test->rates);
        ranges.push_back(std::log(most / least));
    }
    return ranges.empty() ? 0 : median(ranges) / 1.59;
}

double line_for(double spread) { return std::min(1 - threshold::least_scan_loss, std::exp(-spread)); }
double best_of(const std::vector<const PairTest*>& tests) { return std::ranges::max(rates_of(tests)); }

class SpeedJudge {
public:
    SpeedJudge(const Cluster& cluster, const Scan& scan, const Reach& reach)
        : reach_(reach),
          partners_(cluster, scan),
          has_links_(crosses_links(cluster, scan)),
          by_side_(2 * scan.ports.size()),
          is_good_(by_side_.size()),
          is_blamed_(by_side_.size()) {
        for (const PairTest& test : scan.tests) {
            if (test.purpose == Purpose::suspect) trials_.push_back(&test);
            if (test.failure) continue;
            if (test.purpose == Purpose::control) controls_.push_back(&test);
            if (test.purpose == Purpose::replay) replays_.push_back(&test);
            if (test.purpose != Purpose::survey) continue;
            survey_.push_back(&test);
            rates_.push_back(median(test.rates));
            for (const Side side : sides_of(test.ports)) by_side_[side.number()].push_back(rates_.size() - 1);
        }
    }

    Speeds judge() && {
        if (survey_.empty()) return {};
        speeds_.together = ByteRate{upper_quartile(rates_)};
        if (!has_links_) return std::move(speeds_);
        const double spread = spread_inside(survey_);
        slow_ = speeds_.together->bytes_per_s * line_for(threshold::sigmas_to_suspect * spread);
        if (!controls_.empty()) speeds_.alone = ByteRate{median(rates_of(controls_))};
        speeds_.line = line_for(threshold::sigmas_to_convict *
                                (controls_.empty()
                                     ? spread
                                     : std::max(spread_inside(controls_), spread_of(rates_of(controls_)))));
        suspect_sides();
        suspect_pairs();
        suspect_crowding();
        plan_retests();
        return std::move(speeds_);
    }

private:
    bool works(Edge edge) const { return reach_.works({edge.from, true}) && reach_.works({edge.to, false}); }

    // One fast trial clears a suspect: noise can slow a pair, but cannot lift it over a limit.
    void weigh(SlowEnd& suspect) const {
        const std::vector<double> rates = rates_of(suspect.trials);
        const double share =
            rates.empty() || !speeds_.alone ? 0 : std::ranges::max(rates) / speeds_.alone->bytes_per_s;
        const bool is_proven =
            std::min(rates.size(), controls_.size()) >= trials_to_convict && share < speeds_.line;
        suspect.standing = share >= 1 - threshold::least_scan_loss ? Standing::cleared
                           : is_proven                             ? Standing::guilty
                           : suspect.trials.size() >= most_trials  ? Standing::doubtful
                                                                   : Standing::open;
    }

    void suspect_sides() {
        std::vector<std::pair<double, std::size_t>> slow;
        for (std::size_t number = 0; number < by_side_.size(); ++number) {
            std::vector<double> rates;
            for (const std::size_t index : by_side_[number]) rates.push_back(rates_[index]);
            if (rates.empty() || !reach_.works(Side::numbered(number))) continue;
            const double rate = upper_quartile(std::move(rates));
            is_good_[number] = rate >= slow_;
            if (rate < slow_) slow.emplace_back(rate, number);
        }
        std::ranges::sort(slow);
        std::multimap<std::size_t, const PairTest*> trials;
        for (const PairTest* trial : trials_)
            for (const Side side : sides_of(trial->ports))
                if (is_good_[side.facing(side.partner_in(trial->ports)).number()])
                    trials.emplace(side.number(), trial);
        for (const auto& [rate, number] : slow) {
            const Side side = Side::numbered(number);
            SlowEnd suspect{side, {}};
            for (auto [trial, end] = trials.equal_range(number); trial != end; ++trial)
                suspect.trials.push_back(trial->second);
            const auto partner = partner_for(side, suspect.trials);
            if (!partner) continue;
            suspect.next = side.with(*partner);
            for (const std::size_t index : by_side_[number]) suspect.surveyed.push_back(survey_[index]);
            weigh(suspect);
            is_blamed_[number] = suspect.standing != Standing::cleared;
            speeds_.suspects.push_back(std::move(suspect));
        }
    }

    // A good one that it has not met alone, or else any good one.
    std::optional<unsigned> partner_for(Side side, const std::vector<const PairTest*>& trials) const {
        const auto choose = [&](bool must_be_new) {
            return partners_.choose(side, trials.size(), reach_.rails_apart, [&](Side other) {
                return is_good_[other.number()] &&
                       (!must_be_new ||
                        std::ranges::count(trials, side.with(other.port), &PairTest::ports) == 0);
            });
        };
        const auto fresh = choose(true);
        return fresh ? fresh : choose(false);
    }

    void suspect_pairs() {
        for (const PairTest* trial : trials_) alone_[trial->ports].push_back(trial);
        for (const PairTest* control : controls_) alone_[control->ports].push_back(control);
        std::vector<std::pair<double, const PairTest*>> slow;
        for (std::size_t index = 0; index < survey_.size(); ++index)
            if (const Edge edge = survey_[index]->ports;
                rates_[index] < slow_ && works(edge) && !is_blamed(edge))
                slow.emplace_back(rates_[index], survey_[index]);
        std::ranges::sort(slow);
        for (const auto& [rate, test] : slow) {
            SlowEnd suspect{std::nullopt, test->ports, {test}};
            if (const auto found = alone_.find(test->ports); found != alone_.end())
                suspect.trials = found->second;
            weigh(suspect);
            speeds_.suspects.push_back(std::move(suspect));
        }
    }

    bool is_blamed(Edge edge) const {
        return is_blamed_[Side{edge.from, true}.number()] || is_blamed_[Side{edge.to, false}.number()];
    }

    // The pairs that ran with this one, and still can.
    PairSet step_of(const PairTest& surveyed) const {
        PairSet pairs;
        for (auto other = std::ranges::lower_bound(survey_, surveyed.step, {}, &PairTest::step);
             other != survey_.end() && (*other)->step == surveyed.step; ++other)
            if (works((*other)->ports)) pairs.push_back((*other)->ports);
        return pairs;
    }

    // Of the pairs that were faster alone, the one that is nearest to a proof, and then the one that lost
    // most.
    void suspect_crowding() {
        const double line = std::min(1 / counting_factor, speeds_.line);
        std::tuple<bool, std::size_t, double> strongest;
        for (const auto& [edge, alone] : alone_) {
            const auto& own = by_side_[Side{edge.from, true}.number()];
            const auto index = std::ranges::find(own, edge, [&](std::size_t i) { return survey_[i]->ports; });
            const std::vector<double> rates = rates_of(alone);
            if (index == own.end() || rates.empty() || !works(edge) || is_blamed(edge)) continue;
            Crowding crowding{survey_[*index], alone};
            for (const PairTest* replay : replays_)
                if (replay->ports == edge) crowding.replayed.push_back(replay);
            const double slow = line * std::ranges::min(rates);
            if (rates_[*index] >= slow ||
                (!crowding.replayed.empty() && best_of(crowding.replayed) >= slow) ||
                step_of(*crowding.surveyed).size() < 2)
                continue;
            if (std::min(crowding.replayed.size(), rates.size()) > 1) crowding.standing = Standing::guilty;
            const std::tuple strength(crowding.standing == Standing::guilty, crowding.replayed.size(),
                                      slow / rates_[*index]);
            if (strength <= strongest) continue;
            strongest = strength;
            speeds_.crowding = std::move(crowding);
        }
        std::set<unsigned> steps;
        for (const PairTest* replay : replays_) steps.insert(replay->step);
        if (auto& crowding = speeds_.crowding;
            crowding && crowding->standing == Standing::open && steps.size() >= most_replays)
            crowding->standing = Standing::doubtful;
    }

    std::optional<Edge> control(std::size_t count) const {
        for (std::size_t step = 0, first = draw(1, count) % survey_.size(); step < survey_.size(); ++step) {
            const std::size_t index = (first + step) % survey_.size();
            const Edge edge = survey_[index]->ports;
            if (rates_[index] >= slow_ &&
                std::ranges::all_of(sides_of(edge), [&](Side side) { return is_good_[side.number()]; }))
                return edge;
        }
        return std::nullopt;
    }

    void plan_retests() {
        std::vector<Retest>& wanted = speeds_.wanted;
        const auto& crowding = speeds_.crowding;
        const Standing crowded = crowding ? crowding->standing : Standing::cleared;
        std::size_t controls = controls_.size();
        const auto add_control = [&] {
            if (const auto edge = control(controls++)) wanted.push_back({Purpose::control, {*edge}});
        };
        std::size_t trials = 0;
        std::size_t pairs = 0;
        std::size_t cleared = 0;
        for (SlowEnd& suspect : speeds_.suspects) {
            cleared += !suspect.side && suspect.standing == Standing::cleared ? 1 : 0;
            if (suspect.standing != Standing::open) continue;
            // A slower pair was fast alone, and the crowd is proven to slow it: that explains the rest.
            if (!suspect.side && suspect.trials.empty() && crowded == Standing::guilty && cleared != 0) {
                suspect.standing = Standing::cleared;
                continue;
            }
            // A few pairs at a time, since the first may show that the crowd is to blame.
            if (trials == trials_a_round ||
                (!suspect.side && (crowded == Standing::open || ++pairs > std::max(cleared, 1UL))))
                continue;
            if (trials++ % trials_a_control == 0 &&
                (controls < trials_to_convict || !suspect.trials.empty() || trials > 1))
                add_control();
            wanted.push_back({Purpose::suspect, {suspect.next}});
        }
        if (crowding && crowded == Standing::open) {
            if (crowding->replayed.size() < 2)
                wanted.push_back({Purpose::replay, step_of(*crowding->surveyed)});
            if (crowding->alone.size() < 2 && !crowding->replayed.empty())
                wanted.push_back({Purpose::suspect, {crowding->surveyed->ports}});
        }
        // If all pairs were slowed alike, only one alone shows it.
        if (controls == 0 && step_of(*survey_[0]).size() > 1) add_control();
    }

    const Reach& reach_;
    Partners partners_;
    bool has_links_;
    std::vector<const PairTest*> survey_, trials_, controls_, replays_;
    std::vector<double> rates_;                      // of the survey
    std::vector<std::vector<std::size_t>> by_side_;  // into it
    std::vector<bool> is_good_, is_blamed_;          // by side
    std::map<Edge, std::vector<const PairTest*>> alone_;
    double slow_ = 0;
    Speeds speeds_;
};

}  // namespace

Speeds speeds_of(const Cluster& cluster, const Scan& scan, const Reach& reach) {
    return SpeedJudge(cluster, scan, reach).judge();
}

std::vector<double> rates_of(const std::vector<const PairTest*>& tests) {
    std::vector<double> rates;
    for (const PairTest* test : tests)
        if (const auto rate = test->rate()) rates.push_back(rate->bytes_per_s);
    return rates;
}

double upper_quartile(std::vector<double> values) {
    const auto at = values.begin() + static_cast<std::ptrdiff_t>(divide_up(3 * (values.size() - 1), 4));
    std::ranges::nth_element(values, at);
    return *at;
}

}  // namespace wiregap
