#include "mpi/steering.hpp"

#include <fmt/core.h>

#include "base/environment.hpp"

namespace wiregap::mpi {
namespace {

// Sets a variable unless the user has, and returns its value. An exclusion list is replaced, unless it names
// our component.
std::string offer(const std::string& variable, const std::string& value) {
    const std::optional<std::string> given = from_environment(variable);
    const std::string last = value.substr(value.rfind(',') + 1);
    if (given && (!given->starts_with('^') || given->find(last) != std::string::npos)) return *given;
    set_environment(variable, value);
    return value;
}

bool lists(const std::string& components, const std::string& one) {
    return (("," + components.substr(components.starts_with('^') ? 1 : 0) + ",").find("," + one + ",") !=
            std::string::npos) != components.starts_with('^');
}

Route through_ucx(const Endpoint& endpoint, const Plan& plan) {
    const std::string device = fmt::format("{}:{}", endpoint.nic, endpoint.port.number);
    const std::string lanes = plan.nodes.empty() ? "ib,self" : "ib,sm,self";
    // It starts its btl components even where UCX carries everything, and that for tcp would listen.
    offer("OMPI_MCA_btl", "self");
    // Open MPI would otherwise use UCX only on NVIDIA's cards.
    offer("OMPI_MCA_pml_ucx_tls", "any");
    offer("OMPI_MCA_pml_ucx_devices", "any");
    if (endpoint.hints.gid_index)
        set_environment("UCX_IB_GID_INDEX", std::to_string(*endpoint.hints.gid_index));
    if (plan.settings.service_level != 0)
        set_environment("UCX_IB_SL", std::to_string(plan.settings.service_level));
    if (endpoint.port.framing != Framing::infiniband)
        set_environment("UCX_IB_TRAFFIC_CLASS", std::to_string(plan.settings.traffic_class));
    const std::string devices = offer("UCX_NET_DEVICES", device);
    const std::string taken = offer("UCX_TLS", lanes);
    return {.summary = fmt::format("pml ucx, UCX_TLS {}, on {}", taken, devices),
            .lanes = {},
            .strays = devices != device || taken != lanes};
}

}  // namespace

Route steer(const Endpoint& endpoint, const Plan& plan) {
    // wiregap's own mpirun is told to be quiet, which the ranks must not be about why MPI failed.
    set_environment("OMPI_MCA_orte_execute_quiet", "0");
    const bool is_verbs = plan.transport == "verbs";
    const std::string pml = offer("OMPI_MCA_pml", is_verbs ? "ucx" : "ob1");
    if (is_verbs && pml == "ucx") return through_ucx(endpoint, plan);
    if (pml != "ob1") return {.summary = "pml " + pml, .lanes = {}, .strays = true};

    const std::string wanted = is_verbs ? "openib" : plan.transport == "tcp" ? "tcp" : "vader";
    // As in wiregap's own collectives, memory is for the ranks of one node among several.
    const std::string btl = offer("OMPI_MCA_btl", (plan.nodes.empty() ? "self," : "self,vader,") + wanted);
    const bool takes_memory = plan.nodes.empty() && (lists(btl, "vader") || lists(btl, "sm"));
    Route route{.summary = "pml ob1, btl " + btl,
                .lanes = {},
                .strays = plan.transport == "shm" ? !takes_memory : takes_memory || !lists(btl, wanted)};
    if (plan.transport == "shm" || route.strays) return route;

    // The rank's device already follows --device, or else the user's lists. That of the tcp btl has been set
    // together with the address that it listens on.
    const std::string device =
        is_verbs ? fmt::format("{}:{}", endpoint.nic, endpoint.port.number) : endpoint.nic;
    if (is_verbs) {
        unset_environment("OMPI_MCA_btl_openib_if_exclude");
        set_environment("OMPI_MCA_btl_openib_if_include", device);
    }
    route.summary += ", on " + device;
    return route;
}

}  // namespace wiregap::mpi
