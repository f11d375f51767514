#pragma once

#include "model/record.hpp"

namespace wiregap {

// A step counts when its whole confidence interval lies above this.
constexpr double counting_factor = 1.10;
// A rate may be this far above a ceiling before one of the two is taken to be wrong.
constexpr double ceiling_tolerance = 1.03;

bool counts(const Step& step);
// The step's whole interval lies below the counting factor.
bool is_cleared(const Step& step);

// Sets the verdict, cause, summary and cleared suspects from the steps, and returns a finding for each step
// that counts and can be fixed.
std::vector<Finding> read_ladder(Diagnosis& diagnosis);

}  // namespace wiregap
