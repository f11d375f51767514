#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <vector>

#include "base/names.hpp"
#include "base/statistics.hpp"
#include "base/units.hpp"

namespace wiregap {

WIREGAP_ENUM(Outcome, slower, faster, same, inconclusive);

// One measurement that both records have. Its figures are rates, or for latencies times.
struct Comparison {
    std::string workload;
    std::optional<Bytes> bytes{};
    std::string label{};  // what else tells it from the others
    std::optional<ByteRate> old_rate{}, new_rate{};
    std::optional<Seconds> old_time{}, new_time{};
    double ratio = 1;  // the new speed over the old
    std::optional<Interval> interval{};
    Outcome result = Outcome::inconclusive;
    bool is_regression = false;
    std::string why{};  // it is inconclusive
};

struct Difference {
    std::string kind;  // "settings", "versions" or "topology"
    std::string what, before, after;
};

// All that `compare` found.
struct RecordComparison {
    std::string old_name, new_name;
    double tolerance = 0;
    std::string summary{};
    std::vector<Comparison> comparisons{};
    std::vector<Difference> differences{};
    std::vector<std::string> only_old{}, only_new{};
    std::vector<std::string> faults{};  // of the new run, such as wrong data; the summary has them too

    bool is_inconclusive() const {
        return std::ranges::count(comparisons, Outcome::inconclusive, &Comparison::result) ==
               std::ssize(comparisons);
    }
    bool fails() const {
        return !faults.empty() || std::ranges::any_of(comparisons, &Comparison::is_regression);
    }
};

}  // namespace wiregap
