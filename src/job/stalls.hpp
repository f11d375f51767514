#pragma once

// Finds the stalls among the ranks' pauses.

#include "job/orders.hpp"

namespace wiregap {

// Adds what one rank answered to a run, or to its check.
void take_pauses(Sample& sample, unsigned rank, const Answer& answer);
std::vector<LinkDowns> link_downs_in(const Answer& checked, const Plan& plan, unsigned rank);

// The stalls of a sample, by comparison with a `usual` one of the same plan, which may be the same.
std::vector<Stall> stalls_in(const Sample& sample, const Sample& usual, const Plan& plan, Seconds round_trip);

// The stalls of all samples and of the warm-up.
std::vector<Stall> stalls_in(const Measurement& measurement, Seconds round_trip);

// The time that stalls took from one sample.
Seconds lost_in(const std::vector<Stall>& stalls, std::size_t sample);

}  // namespace wiregap
