#pragma once

#include <string>

#include "model/record.hpp"

namespace wiregap {

struct NamedRecord {
    std::string name;
    Record record;
};

// A record with the contrast, and the hosts of both sides. `tolerance` is a share of the old speed.
// Throws a UsageError if nothing matches.
Record compare_records(const NamedRecord& before, const NamedRecord& after, double tolerance);

}  // namespace wiregap
