#include "causes/cause.hpp"

namespace wiregap::causes {

// The names of devices differ from host to host for good reasons.
static Result odd_variables_on(const Record& record, const Host& host) {
    for (const auto& [variable, value] : host.variables)
        for (const Host& other : record.cluster.hosts)
            if (variable != "NCCL_IB_HCA" && !other.variables.contains(variable))
                return problem(
                    fmt::format("{}={} is set, which it is not on {}.", variable, value, other.name));
    return Unknown{};
}

const Cause stale_env_overrides{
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
        if (Result odd = over_hosts(record, odd_variables_on); std::holds_alternative<Finding>(odd))
            return odd;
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
    .most_loss = 30,
    .slows = part::library,
};

}  // namespace wiregap::causes
