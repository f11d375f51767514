#pragma once

#include "job/control/launchers.hpp"
#include "options/options.hpp"

namespace wiregap {

struct Job {
    Request request;
    unsigned ranks = 2;
    std::optional<Membership> membership{};  // from the options
    std::vector<Launch> launches;
    bool follows_launcher = false;  // the innermost has placed this rank
    bool launched = false;          // by wiregap, which is what this process does if it has no place in a job
    Outputs outputs;
    std::optional<Gate> gate;
};

// Works out the job's ranks, and whether this process starts them, follows a launcher or joins by hand.
void place_in_job(Job& job, const Joining& given);

// For a process that is a rank: where rank 0 listens, and what this rank must prove to it. It may wait for
// the launcher, and may make the user's token file.
Membership membership_of(const Job& job);

}  // namespace wiregap
