#include <cstring>

#include "causes/cause.hpp"

namespace wiregap::causes {

static Result shm_size_on(const Record& record, const Host& host) {
    if (!host.system.shared_memory || (host.is_whole() && host.gpus.size() < 2)) return Unknown{};
    const auto& nccl = record.log.nccl;
    const bool needs_none =
        nccl && !nccl->versions.empty() && strverscmp(nccl->versions.begin()->c_str(), "2.24") >= 0;
    if (*host.system.shared_memory > threshold::default_shared_memory || needs_none) return Clear{};
    return note(fmt::format("/dev/shm has {}, which is too little for NCCL before 2.24.",
                            text(*host.system.shared_memory)));
}

static Result shm_too_small_in(const Record& record) {
    if (const auto words = record.log.sign(Sign::shared_memory_full))
        return problem("NCCL ran out of shared memory: " + *words + '.');
    return over_hosts(record, shm_size_on);
}

const Cause shm_too_small{
    .id = "shm-too-small",
    .layer = Layer::setup,
    .commonness = 32,
    .title = "/dev/shm is too small, as it is by default in a container.",
    .signal =
        "NCCL cannot create or extend a shared memory segment. A /dev/shm of 64 MiB or less on a host with "
        "several GPUs is a note.",
    .quiet = "From 2.24 on, NCCL mostly does without /dev/shm.",
    .fix = "Start the container with --shm-size=1g, or mount a larger /dev/shm.",
    .check = shm_too_small_in,
};

}  // namespace wiregap::causes
