#include <fmt/core.h>

#include <cstring>

#include "diagnosis/rules/rule.hpp"

namespace wiregap {
namespace {

Ruling shm_too_small_in(const Record& record) {
    if (const auto words = record.log.sign(Sign::shared_memory_full))
        return problem("NCCL ran out of shared memory: " + *words + '.');
    const auto& nccl = record.log.nccl;
    const bool needs_none =
        nccl && !nccl->versions.empty() && strverscmp(nccl->versions.begin()->c_str(), "2.24") >= 0;
    for (const Host& host : record.cluster.hosts) {
        if (!host.system.shared_memory) continue;
        if (*host.system.shared_memory > 64_MiB || needs_none || (host.is_whole() && host.gpus.size() < 2))
            return Clear{};
        return note(fmt::format("/dev/shm has {}, which is too little for NCCL before 2.24.",
                                text(*host.system.shared_memory)));
    }
    return Unknown{};
}

}  // namespace

extern const Rule shm_too_small{
    .id = "shm-too-small",
    .layer = Layer::setup,
    .title = "/dev/shm is too small, as it is by default in a container.",
    .signal =
        "NCCL cannot create or extend a shared memory segment. A /dev/shm of 64 MiB or less on a host with "
        "several GPUs is a note.",
    .quiet = "From 2.24 on, NCCL mostly does without /dev/shm.",
    .fix = "Start the container with --shm-size=1g, or mount a larger /dev/shm.",
    .of_a_text = shm_too_small_in,
};

}  // namespace wiregap
