#pragma once

#include "model/json/json.hpp"
#include "model/scan.hpp"

namespace wiregap {

// Without its tests, which are too many for a tree.
void to_json(Json& json, const Scan& scan);
void from_json(const Json& json, Scan& scan);

// A list of the survey's tests, or of all the others, one on each line.
void append_pair_tests(std::string& text, const Scan& scan, bool of_survey);
PairTest pair_test_from(const Json& json);

}  // namespace wiregap
