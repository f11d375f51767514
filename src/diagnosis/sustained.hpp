#pragma once

// The ladder's rungs are medians of the repeats that did not stall. A job gets bytes over time, and the steps
// here lead from the one to the other.

#include "model/record.hpp"

namespace wiregap {

// The measurement as it would be without its stalls. `repeats` are those that were added to it.
Measurement without_stalls(const Measurement& measurement, const std::vector<Repeat>& repeats);

// Whether it also loses packets between its long stalls. Its stalls are then the retry timers of that loss.
bool loses_steadily(const Measurement& measurement, const std::vector<Repeat>& repeats,
                    const Cluster& cluster);

// These add a step below the last rung, if there is a loss of their kind.
void add_stall_steps(Diagnosis& diagnosis, const Record& record);
void add_slow_repeats_step(Diagnosis& diagnosis, const Measurement& workload);

// Under steady loss the stalls are its retry timeouts. They prove that it costs, however uneven they make the
// repeats.
void charge_stalls_to_loss(Diagnosis& diagnosis, const Record& record);

// A measurement of the workload itself whose median hides a loss of over 10%, if there is one.
const Measurement* uneven_workload(const Diagnosis& diagnosis, const Record& record);

// Makes the verdict inconclusive if the measurements cannot vouch for a healthy one, and says why.
void doubt_health(Diagnosis& diagnosis, const Record& record);

}  // namespace wiregap
