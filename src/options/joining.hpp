#pragma once

#include "options/options.hpp"

namespace wiregap {

constexpr unsigned most_ranks = 16000;

// What the command line says of a process's place in a job.
struct Joining {
    std::optional<unsigned> local_ranks, rank, world;
    std::optional<std::pair<std::string, std::uint16_t>> rendezvous;
    std::optional<int> listener;
    bool own_mpirun = false;
};

// Works out the job's ranks, and whether this process starts them, follows a launcher or joins by hand.
void place_in_job(Job& job, const Joining& given);

// For a process that is a rank: where rank 0 listens, and what this rank must prove to it. It may wait for
// the launcher, and may make the user's token file.
Membership membership_of(const Job& job);

}  // namespace wiregap
