#pragma once

#include <memory>

#include "scan/ranks.hpp"
#include "scan/schedule.hpp"

namespace wiregap {

constexpr unsigned samples_of_a_test = 3;
// Long enough for tcp to send a lost SYN again, and for a queue pair to retry a small message.
constexpr Seconds reach_timeout{1.5};

// Measures pairs of a scan's ports.
class PairTester {
public:
    virtual ~PairTester() = default;

    // All pairs at once, in samples of about `slice`: the tests as given, then if `both_ways` their
    // reverses. A pair that fails says so, and stops no other.
    virtual std::vector<PairTest> measure(const PairSet& pairs, bool both_ways, Seconds slice) = 0;
    virtual std::map<unsigned, std::string> losses() = 0;
    // Since the command began.
    virtual Seconds elapsed() const = 0;
};

// On the job's ranks. It also tells the record's scan the settings that it uses.
std::unique_ptr<PairTester> pair_tester_on(const ScanRanks& job, const Request& request, Record& record,
                                           Clock::time_point began);

}  // namespace wiregap
