#include "causes/cause.hpp"

const wiregap::Cause wiregap::causes::stale_env_overrides{
    .id = "stale-env-overrides",
    .layer = Layer::usage,
    .commonness = 33,
    .title = "Settings that were copied from elsewhere override good defaults.",
    .signal =
        "A variable forces NCCL's algorithm, protocol, buffers or paths. It is a problem where a diagnosis "
        "is over 10% faster without it.",
    .quiet =
        "Cloud images need some, such as NCCL_TOPO_FILE. A limit on channels may be meant to save SMs. Those "
        "that only name devices or turn on logs are not judged.",
    .fix = "Run with none of them, then put them back one at a time. See /etc/nccl.conf too.",
    .check = [](const Record& record) -> Result {
        std::vector<std::string> found;
        for (const std::string_view name :
             {"ALGO", "PROTO", "BUFFSIZE", "NTHREADS", "NET_GDR_LEVEL", "NET_GDR_READ", "P2P_LEVEL",
              "P2P_DISABLE", "SHM_DISABLE", "IB_DISABLE", "PXN_DISABLE"}) {
            const auto value = record.log.variable("NCCL_" + std::string(name));
            if (value && !(name.ends_with("DISABLE") && value == "0"))
                found.push_back(fmt::format("NCCL_{}={}", name, *value));
        }
        if (!found.empty())
            return note(fmt::format("These override NCCL's own choices: {}.", fmt::join(found, ", ")));
        return record.log.nccl ? Result(Clear{}) : Unknown{};
    },
};
