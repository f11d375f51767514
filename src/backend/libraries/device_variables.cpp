#include "backend/libraries/device_variables.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>

#include "backend/libraries/ucx_tls.hpp"
#include "base/environment.hpp"
#include "model/device_list.hpp"

namespace wiregap {
namespace {

using namespace std::string_view_literals;

constexpr bool rdma_ports = true, interfaces = false, by_prefix = true, excludes = true;
constexpr auto known_variables = std::to_array<DeviceVariable>({
    {"NVSHMEM_HCA_LIST", rdma_ports, "nvshmem"},
    {"NVSHMEM_HCA_PE_MAPPING", rdma_ports, "nvshmem"},
    {"NCCL_IB_HCA", rdma_ports, "nccl", by_prefix},
    {"NCCL_SOCKET_IFNAME", interfaces, "nccl", by_prefix},
    {"GLOO_SOCKET_IFNAME", interfaces, "gloo"},
    {"UCX_NET_DEVICES", rdma_ports, "ucx"},
    {"UCX_NET_DEVICES", interfaces, "ucx"},
    {"OMPI_MCA_btl_tcp_if_include", interfaces, "mpi"},
    {"OMPI_MCA_btl_tcp_if_exclude", interfaces, "mpi", by_prefix, excludes},
    {"OMPI_MCA_btl_openib_if_include", rdma_ports, "mpi"},
    {"OMPI_MCA_btl_openib_if_exclude", rdma_ports, "mpi", !by_prefix, excludes},
});

// Empty for wiregap's own code. NIXL runs on UCX.
std::string library_in(const Request& request) {
    return request.transport == "ucx" || request.transport == "nixl" ? "ucx" : request.library.value_or("");
}

bool is_active(PortRef ref) { return ref.port->active; }

// NCCL takes what the environment leaves unset from the user's file, and then from the system's.
NetworkVariables nccl_configuration() {
    NetworkVariables settings;
    const std::string own =
        from_environment("NCCL_CONF_FILE").value_or(from_environment("HOME").value_or("") + "/.nccl.conf");
    for (const std::string& path : {own, std::string("/etc/nccl.conf")}) {
        std::ifstream file(path);
        for (std::string line; std::getline(file, line);)
            if (const std::size_t equals = line.find('=');
                line.starts_with("NCCL_") && equals != std::string::npos)
                settings.emplace(line.substr(0, equals), line.substr(equals + 1));
    }
    return settings;
}

}  // namespace

const NetworkVariables& users_network_variables() {
    static const NetworkVariables variables = [] {
        std::vector<std::string> names{"UCX_TLS",    "NCCL_IB_DISABLE",   "NCCL_NET",    "NCCL_IB_TC",
                                       "NCCL_IB_SL", "NCCL_IB_GID_INDEX", "NCCL_IB_PKEY"};
        for (const DeviceVariable& variable : known_variables) names.emplace_back(variable.name);
        NetworkVariables found;
        const NetworkVariables configured = nccl_configuration();
        for (const std::string& name : names)
            if (const std::string value = from_environment(name).value_or(value_in(configured, name));
                !value.empty())
                found[name] = value;
        return found;
    }();
    return variables;
}

std::string value_in(const NetworkVariables& variables, const std::string& name) {
    const auto found = variables.find(name);
    return found == variables.end() ? "" : found->second;
}

std::optional<unsigned> nccl_path_setting(const std::string& name, const NetworkVariables& variables,
                                          const Request& request) {
    const std::string library = library_in(request), value = value_in(variables, name);
    if (value.empty() || (!library.empty() && library != "nccl")) return std::nullopt;
    // As in NCCL, it may be hexadecimal, and -1 leaves the choice open.
    char* end = nullptr;
    const long number = std::strtol(value.c_str(), &end, 0);
    return end != value.c_str() && number >= 0 && number <= 255 ? std::optional(static_cast<unsigned>(number))
                                                                : std::nullopt;
}

NetworkVariables nccl_tuning_variables() {
    NetworkVariables found, configured = nccl_configuration();
    configured.erase("NCCL_NET");  // which no value can take back
    for (const std::string name : {"ALGO",
                                   "PROTO",
                                   "BUFFSIZE",
                                   "NTHREADS",
                                   "MIN_NCHANNELS",
                                   "MAX_NCHANNELS",
                                   "MAX_NRINGS",
                                   "MAX_CTAS",
                                   "MAX_P2P_NCHANNELS",
                                   "NVLS_ENABLE",
                                   "MNNVL_ENABLE",
                                   "CUMEM_ENABLE",
                                   "P2P_DISABLE",
                                   "P2P_LEVEL",
                                   "SHM_DISABLE",
                                   "PXN_DISABLE",
                                   "CROSS_NIC",
                                   "NET",
                                   "NET_GDR_LEVEL",
                                   "NET_GDR_READ",
                                   "IB_DISABLE",
                                   "IB_HCA",
                                   "IB_QPS_PER_CONNECTION",
                                   "IB_PCI_RELAXED_ORDERING",
                                   "IB_ADAPTIVE_ROUTING"})
        if (const std::string value =
                from_environment("NCCL_" + name).value_or(value_in(configured, "NCCL_" + name));
            !value.empty())
            found["NCCL_" + name] = value;
    return found;
}

std::optional<std::string> value_that_unsets(const std::string& name) {
    if (!nccl_configuration().contains(name) || name == "NCCL_NET") return std::nullopt;
    // An empty list would allow nothing, where this one excludes nothing.
    return name == "NCCL_ALGO" || name == "NCCL_PROTO" ? "^" : "";
}

std::span<const DeviceVariable> device_variables() { return known_variables; }

bool has_device_variable(const NetworkVariables& variables) {
    return std::ranges::any_of(
        known_variables, [&](const DeviceVariable& variable) { return variables.contains(variable.name); });
}

bool applies_to(const DeviceVariable& variable, const Request& request, const std::string& transport) {
    const std::string library = library_in(request);
    const std::string_view reader = variable.library;
    if (!variable.names_devices_of(transport_of(transport))) return false;
    if (reader == "nvshmem") return request.workload == Workload::moe && library.empty();
    // Open MPI reaches RDMA ports through UCX.
    return library.empty() || library == reader ||
           (library_of(library).uses_ucx_for_rdma && reader == "ucx" && variable.names_rdma_ports);
}

Selection select_ports(const Host& host, const std::string& transport, const NetworkVariables& variables,
                       const Request& request) {
    std::vector<PortRef> all = ports_of(host);
    std::erase_if(all, [](PortRef ref) { return ref.nic->name == "lo"; });
    Selection selection;
    std::optional<std::string> unmatched;
    std::string_view decider;
    for (const DeviceVariable& variable : known_variables) {
        const std::string value = value_in(variables, variable.name);
        if (value.empty() || value == "all" || !applies_to(variable, request, transport)) continue;
        // One library's variables narrow each other, and the first library that has any decides.
        if (!selection.variables.empty() && decider != variable.library && library_in(request).empty())
            continue;
        // Job scripts for GPUs often give MPI a single port to start up on, and leave all of them to NCCL.
        const bool is_for_start_up = variable.names_rdma_ports && !host.gpus.empty() &&
                                     library_in(request).empty() &&
                                     (variable.library == "ucx"sv || variable.library == "mpi"sv);
        if (is_for_start_up) continue;
        std::vector<PortRef> ports = selection.variables.empty() ? all : selection.ports;
        const std::string list = (variable.excludes ? "^" : "") + value;
        std::erase_if(ports, [&](PortRef ref) { return !selects(list, ref, variable.by_prefix); });
        // UCX's one list is for interfaces and RDMA ports, so it may be meant for the other kind.
        const bool is_for_other_kind =
            ports.empty() && std::string_view(variable.library) == "ucx" && library_in(request).empty();
        if (std::ranges::any_of(ports, is_active)) {
            selection.ports = std::move(ports);
            selection.variables.emplace_back(variable.name);
            decider = variable.library;
        } else if (!unmatched && !is_for_other_kind) {
            unmatched = fmt::format("{}={}", variable.name, value);
        }
    }
    if (unmatched && selection.variables.empty()) {
        std::vector<std::string> active;
        for (const PortRef ref : all)
            if (is_active(ref)) active.push_back(device_name(ref));
        selection.error =
            fmt::format("{} selects none of the active {} devices on {} ({}); correct it, or give --device",
                        *unmatched, transport, host.name, fmt::join(active, ", "));
    }
    return selection;
}

std::optional<std::string> reason_to_use_tcp(const NetworkVariables& variables, const Request& request) {
    const std::string library = library_in(request);
    if (library == "gloo" && variables.contains("GLOO_SOCKET_IFNAME")) return "GLOO_SOCKET_IFNAME is set";
    if (library == "mpi" && !ucx_tls::allows_rdma(value_in(variables, "UCX_TLS")))
        return "UCX_TLS names no RDMA transport";
    // A run of NCCL itself is still compared with the RDMA ports, to show what these two settings cost.
    if (library.empty() && value_in(variables, "NCCL_IB_DISABLE") == "1") return "NCCL_IB_DISABLE is 1";
    if (library.empty() && lower_case(value_in(variables, "NCCL_NET")) == "socket")
        return "NCCL_NET is Socket";
    return std::nullopt;
}

}  // namespace wiregap
