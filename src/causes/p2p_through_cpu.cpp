#include "causes/cause.hpp"

const wiregap::Cause wiregap::causes::p2p_through_cpu{
    .id = "p2p-through-cpu",
    .layer = Layer::setup,
    .commonness = 37,
    .title = "GPUs copy to each other through a CPU that forwards it poorly.",
    .signal =
        "NCCL's channels are via P2P among four or more GPUs that have no NVLink, and are PHB, NODE or SYS "
        "apart.",
    .quiet =
        "GPUs on one switch, or with NVLinks, bypass the CPU. A good result for two GPUs does not predict "
        "that of all.",
    .fix =
        "Run wiregap diagnose with --library nccl, which tries shared memory in place of P2P. On EPYC, try "
        "NPS4.",
    .check = [](const Record& record) -> Result {
        const Host* host = main_host(record);
        if (!record.log.nccl || record.log.nccl->via_p2p == 0 || host == nullptr || host->gpus.empty() ||
            !host->gpus[0].nvlinks)
            return Unknown{};
        if (has_nvlinks(record) || record.log.nccl->via_shm > 0 || ranks_a_node(record).value_or(4) < 4 ||
            host->gpus.size() < 4)
            return Clear{};
        for (const Gpu& gpu : host->gpus)
            if (const auto far = host->gpus[0].distance_to(gpu.name); far && !avoids_cpu(*far))
                return note(
                    fmt::format("NCCL copies directly between GPUs that are {} apart, such as GPU0 and {}.",
                                name(*far), gpu.name));
        return Clear{};
    },
};
