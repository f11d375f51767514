#pragma once

#include <chrono>
#include <span>
#include <string>

#include "base/errors.hpp"

namespace wiregap {

// After an interrupt, rank 0 gets at most this long to save what it has measured.
constexpr std::chrono::seconds time_to_save_results{10};

// How a local job ended.
struct LocalEnding {
    ExitCode code = ExitCode::ran;
    std::string message{};  // what no rank could say for itself
    int interrupt = 0;      // the signal that stopped the launcher, if one did
};

// Starts this program once for each rank, with `arguments` and that rank's place in the job, and waits. The
// ranks connect over loopback. None outlives the launcher. If the job `survives` the loss of a rank, only
// rank 0's exit counts.
LocalEnding run_local_ranks(unsigned ranks, std::span<const std::string> arguments, bool survives);
// The same through mpirun, without which MPI's ranks cannot find each other.
LocalEnding run_under_mpirun(unsigned ranks, std::span<const std::string> arguments);

}  // namespace wiregap
