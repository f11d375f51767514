#pragma once

#include "scan/reach.hpp"

namespace wiregap {

// So many measurements alone, and as many of good pairs between them, convict.
constexpr std::size_t trials_to_convict = 3;

// `doubtful` stays slow, by less than the noise allows one to say.
enum class Standing { open, cleared, doubtful, guilty };

// A side, or one direction of a pair, that was slow in the survey.
struct SlowEnd {
    std::optional<Side> side;
    Edge next;  // the pair itself, or the side with a good partner
    std::vector<const PairTest*> surveyed{}, trials{};
    Standing standing = Standing::open;
};

// A pair that is fast alone and was slow beside the others of its step.
struct Crowding {
    const PairTest* surveyed;
    std::vector<const PairTest*> alone{}, replayed{};
    Standing standing = Standing::open;
};

struct Retest {
    Purpose purpose;
    PairSet pairs;
};

// What a scan's rates come to. Its pointers are into the scan.
struct Speeds {
    std::optional<ByteRate> together{};  // the survey's upper quartile
    std::optional<ByteRate> alone{};     // the median of the controls
    double line = 1;                     // a rate below this share of those is slow, by more than noise
    std::vector<SlowEnd> suspects{};
    std::optional<Crowding> crowding{};
    std::vector<Retest> wanted{};  // the next round, most telling first
};

Speeds speeds_of(const Cluster& cluster, const Scan& scan, const Reach& reach);

// These leave out failures.
std::vector<double> rates_of(const std::vector<const PairTest*>& tests);
// Always one of the values, which must not be empty.
double upper_quartile(std::vector<double> values);

}  // namespace wiregap
