#include "scan/scan.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "scan/findings/findings.hpp"

namespace wiregap {
namespace {

constexpr Seconds shortest_slice{0.02}, longest_slice{0.25};
// Shares of the budget: the survey's target, the limit at which its samples are shortened, and the most that
// is reserved for retests.
constexpr double survey_share = 0.5, longest_survey = 0.65, retest_share = 0.3;
constexpr double slices_a_test = samples_of_a_test + 0.5;
// Keeps a record within what can be opened again.
constexpr std::size_t most_tests = 500'000;

constexpr std::ptrdiff_t any_width = std::numeric_limits<std::ptrdiff_t>::max();

class Scanning {
public:
    Scanning(PairTester& tester, Seconds budget, Record& record, const Observer& observer)
        : tester_(tester),
          budget_(budget),
          record_(record),
          scan_(record.scan.value()),
          observer_(observer),
          schedule_(record.cluster, scan_) {
        scan_.pairs = schedule_.pairs();
        const Seconds fitting =
            left() * survey_share /
            (real(std::max(schedule_.rounds(), 1U) * schedule_.sets()) * 2 * slices_a_test);
        // Two or three ports have so few tests that each sample must be longer.
        const Seconds enough =
            threshold::least_traffic / real((std::max(scan_.ports.size(), 2UL) - 1) * 2 * samples_of_a_test);
        slice_ = std::clamp(fitting, shortest_slice, std::max(longest_slice, enough));

        if (fitting < shortest_slice * survey_share) schedule_.sample();
    }

    void run() {
        review();
        survey();
        while (retest()) {
            ++scan_.retest_rounds;
            review();
        }
    }

private:
    Seconds left() const { return budget_ - tester_.elapsed(); }

    Seconds retest_time() const {
        // A sample holds at least one message, which may take longer than a slice.
        const Seconds message = speeds_.together ? scan_.size / *speeds_.together : Seconds{};
        return std::max(slice_, 2 * message) * (slices_a_test + 0.5);
    }

    void survey() {
        const Seconds began = tester_.elapsed();
        Seconds last{};
        for (unsigned index = 0; index < schedule_.rounds() && scan_.tests.size() < most_tests; ++index) {
            const Seconds reserve = std::min(retest_time() * real(speeds_.wanted.size() * trials_to_convict) +
                                                 (reach_.to_try.empty() ? Seconds{} : reach_timeout),
                                             budget_ * retest_share);
            if (index != 0 && left() < last + reserve) break;
            observer_.progress(fmt::format("Round {} of {}", index + 1, schedule_.rounds()));
            const Seconds start = tester_.elapsed();
            const std::size_t before = scan_.tests.size();
            const Seconds slice = slice_;
            const std::size_t losses = scan_.lost.size();
            if (!survey_round(index)) continue;
            ++scan_.rounds;
            review();
            last = tester_.elapsed() - start;
            // Waiting for a failure says nothing of the next round.
            const auto has_failed = [](const PairTest& test) { return test.failure.has_value(); };
            if (slice != slice_ || scan_.lost.size() != losses ||
                std::ranges::any_of(std::span(scan_.tests).subspan(before), has_failed))
                continue;
            const double fits = (left() - budget_ * (1 - longest_survey)) /
                                (last * real(schedule_.rounds() - index - 1) + Seconds{1e-9});
            if (fits < 1) slice_ = std::max(slice_ * fits, shortest_slice);
        }
        if (planned_ < scan_.pairs && planned_ != 0)
            scan_.budget_needed =
                std::max(2 * budget_,
                         (tester_.elapsed() - began) * (real(scan_.pairs) / real(planned_)) / survey_share);
        review();
    }

    bool survey_round(unsigned index) {
        const Partners partners(record_.cluster, scan_);
        const unsigned before = step_;
        for (PairSet pairs : schedule_.round(index)) {
            planned_ += pairs.size();
            std::erase_if(pairs, [&](Edge pair) {
                return reach_.is_out(pair.from) || reach_.is_out(pair.to) ||
                       (reach_.rails_apart && partners.cross_rails(pair));
            });
            for (auto next = pairs.begin(); next != pairs.end();) {
                const auto end = next + std::min(width_, pairs.end() - next);
                const std::size_t added = measure({next, end}, Purpose::survey);
                if (narrow(added)) continue;
                scan_.pairs_tried += added / 2;
                next = end;
            }
        }
        return step_ != before;
    }

    // Pairs that saturate one machine's cores measure the CPU and not their links. If the last tests did,
    // they are discarded, and fewer pairs run at once from now on.
    bool narrow(std::size_t added) {
        const auto last = std::span(scan_.tests).last(added);
        const auto is_on_one_machine = [&](const PairTest& test) {
            return record_.cluster.host_of(scan_.ports[test.ports.from].rank).machine ==
                   record_.cluster.host_of(scan_.ports[last[0].ports.from].rank).machine;
        };
        if (added <= 2 || slice_ / 2 < shortest_slice || !crosses_links(record_.cluster, scan_) ||
            !std::ranges::all_of(last, is_on_one_machine) ||
            2 * std::ranges::count(last, true, &PairTest::bound_by_cpu) < std::ssize(last) ||
            std::ranges::count(last, true, &PairTest::wrong_data) != 0)
            return false;
        if (width_ == any_width)
            record_.notes.emplace_back(
                "All pairs at once filled this machine's cores, so a round's pairs take turns, and a shared "
                "uplink may not show.");
        width_ = (std::ssize(last) / 2 + 1) / 2;
        slice_ /= 2;
        scan_.tests.resize(scan_.tests.size() - added);
        return true;
    }

    bool retest() {
        std::vector<Retest> wanted = stall_retests_of(record_, reach_);
        wanted.insert(wanted.end(), speeds_.wanted.begin(), speeds_.wanted.end());
        if (!reach_.to_try.empty()) wanted.insert(wanted.begin(), {Purpose::reach, reach_.to_try});
        const unsigned before = step_;
        for (const auto& [purpose, pairs] : wanted) {
            // One failure proves nothing, so the first retry is worth going over the budget.
            if (left() < retest_time() && (purpose != Purpose::reach || scan_.retest_rounds != 0)) break;
            observer_.progress("Measuring suspects again");
            measure(pairs, purpose);
        }
        return step_ != before;
    }

    // Returns how many tests it added. One that failed because a rank was lost says nothing of its path.
    std::size_t measure(const PairSet& pairs, Purpose purpose) {
        const bool both_ways = purpose == Purpose::survey || purpose == Purpose::reach;
        std::vector<PairTest> tests =
            tester_.measure(pairs, both_ways, purpose == Purpose::reach ? shortest_slice : slice_);
        const std::map<unsigned, std::string> losses = tester_.losses();
        for (const auto& [rank, why] : losses)
            if (std::ranges::count(scan_.lost, rank, &LostRank::rank) == 0) scan_.lost.push_back({rank, why});
        const std::size_t before = scan_.tests.size();
        for (std::size_t i = 0; i < tests.size(); ++i) {
            PairTest& test = tests[i];
            test.purpose = purpose;
            test.round = scan_.rounds + scan_.retest_rounds;
            test.step = step_ + static_cast<unsigned>(i / pairs.size());
            if (!test.failure || (!losses.contains(scan_.ports[test.ports.from].rank) &&
                                  !losses.contains(scan_.ports[test.ports.to].rank)))
                scan_.tests.push_back(std::move(test));
        }
        step_ += 2;
        return scan_.tests.size() - before;
    }

    void review() {
        reach_ = reach_of(record_.cluster, scan_);
        speeds_ = speeds_of(record_.cluster, scan_, reach_);
        conclude(record_, reach_, speeds_);
        observer_.update(record_);
    }

    PairTester& tester_;
    Seconds budget_;
    Record& record_;
    Scan& scan_;
    const Observer& observer_;
    SurveySchedule schedule_;
    Seconds slice_{};
    std::ptrdiff_t width_ = any_width;
    std::uint64_t planned_ = 0;  // pairs, with those of ports that were out
    unsigned step_ = 0;

    // These point into the scan's tests, so they are valid only until the next measurement.
    Reach reach_;
    Speeds speeds_;
};

}  // namespace

void run_scan(PairTester& tester, Seconds budget, Record& record, const Observer& observer) {
    Scanning(tester, budget, record, observer).run();
}

}  // namespace wiregap
