// The words for steps to and between GPUs. An experiment gives the factor; the path that the bytes took and
// the host's PCIe tree name its cause, and without such a witness it is unexplained.
#pragma once

#include "diagnosis/descent.hpp"

namespace wiregap {

Distance distance_between(const Cluster& cluster, Edge edge);

constexpr const char* unrated_copy = "a large copy, tuned";

// From the link's rating to a tuned copy: one of `copy`, or a write between two GPUs of a node.
void descend_to_copy(Descent& descent, const Cluster& cluster, const Measurement& copy);

Step all_peers_step(const Cluster& cluster, const Measurement& all);

// From host memory to GPU memory, on the same NICs.
Step gpu_memory_step(const Cluster& cluster, const Measurement& on_gpus);

// From what its edges allow to a collective at a large size.
Step gpu_collective_step(const Record& record, const Measurement& collective, ByteRate allowed);

// The step of a library or a disk's engine, unless the path says more.
Step by_its_path(Step step, const Cluster& cluster, const Measurement& measurement);

}  // namespace wiregap
