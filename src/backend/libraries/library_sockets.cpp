#include "backend/libraries/library_sockets.hpp"

#include <fmt/format.h>
#include <net/if.h>

#include "backend/libraries/device_variables.hpp"
#include "backend/libraries/ucx_tls.hpp"
#include "backend/listen_interface.hpp"
#include "backend/tcp/tcp.hpp"
#include "base/environment.hpp"

namespace wiregap {
namespace {

struct SocketInterface {
    std::string name;
    bool is_ipv6 = false;
};

SocketInterface interface_for_sockets(const Request& request, const Endpoint& endpoint,
                                      const LocalHints& hints, bool on_one_host) {
    if (is_tcp(endpoint.port.framing)) return {endpoint.nic, endpoint.port.framing == Framing::tcp_ipv6};
    if (on_one_host) return {"lo"};
    // The survey lists the interface that reaches rank 0 first.
    const Host host{.name = "", .machine = "", .network = "", .nics = tcp::survey(hints)};
    const std::vector<PortRef> selected = select_ports(host, "tcp", users_network_variables(), request).ports;
    for (const PortRef ref : selected.empty() ? ports_of(host) : selected)
        if (ref.port->active && ref.nic->name != "lo")
            return {ref.nic->name, ref.port->framing == Framing::tcp_ipv6};
    throw RunError("no network interface but loopback is active");
}

// Open MPI takes each name that it is to exclude as a prefix.
std::string all_interfaces_but(const std::string& kept) {
    const std::unique_ptr<struct if_nameindex, decltype(&if_freenameindex)> all(if_nameindex(),
                                                                                if_freenameindex);
    if (!all) throw_system_error("if_nameindex", errno);
    std::vector<std::string> names;
    for (const auto* entry = all.get(); entry->if_name != nullptr; ++entry)
        if (!kept.starts_with(entry->if_name)) names.emplace_back(entry->if_name);
    return fmt::format("{}", fmt::join(names, ","));
}

// Open MPI's own use of UCX, which some of its components make whatever the pml is.
void confine_ucx_in_mpi(const Request& request, const Endpoint& endpoint, bool on_one_host) {
    const std::string tls = value_in(users_network_variables(), "UCX_TLS");
    if (is_tcp(endpoint.port.framing) && from_environment("OMPI_MCA_pml") == "ucx") {
        if (ucx_tls::asks_for_tcp(tls) || !request.devices.empty()) {
            set_environment("UCX_TLS", ucx_tls::asks_for_tcp(tls) ? tls : "tcp,self");
            set_environment("UCX_NET_DEVICES", endpoint.nic);
            return;
        }
        if (!on_one_host)
            throw UsageError(
                "OMPI_MCA_pml is ucx, and wiregap opens UCX's tcp transport only on request, since it lets "
                "whoever "
                "reaches it read and write a rank's memory; set OMPI_MCA_pml=ob1, or UCX_TLS=tcp,self");
    }
    set_environment("UCX_TLS", ucx_tls::without_tcp(ucx_tls::allows_rdma(tls) ? tls : ""));
}

void confine_mpi(const SocketInterface& interface) {
    set_environment(listen_interface_variable, interface.name);
    // It must publish no address but the one that it listens on.
    set_environment("OMPI_MCA_btl_tcp_disable_family", interface.is_ipv6 ? "4" : "6");
    // It refuses a list of interfaces to use beside one to leave out, which its parameter file may have too.
    if (from_environment("OMPI_MCA_btl_tcp_if_exclude")) {
        set_environment("OMPI_MCA_btl_tcp_if_exclude", all_interfaces_but(interface.name));
    } else {
        set_environment("OMPI_MCA_btl_tcp_if_include", interface.name);
    }
}

// NCCL binds all its listeners to an interface of NCCL_SOCKET_IFNAME, with the two exceptions below. Its UCX
// plugin holds UCX to one RDMA port, where there is no tcp.
void confine_nccl(const SocketInterface& interface, bool on_one_host) {
    if (on_one_host || !users_network_variables().contains("NCCL_SOCKET_IFNAME"))
        set_environment("NCCL_SOCKET_IFNAME", '=' + interface.name);
    // NCCL never takes loopback's IPv6 address.
    if (interface.name == "lo") set_environment("NCCL_SOCKET_FAMILY", "AF_INET");
    // This one moves the bootstrap to its own address. wiregap hands out the communicator's id itself.
    unset_environment("NCCL_COMM_ID");
    // RAS answers anyone at NCCL_RAS_ADDR. wiregap watches the ranks itself.
    set_environment("NCCL_RAS_ENABLE", "0");
}

}  // namespace

void confine_library_sockets(const Request& request, const Endpoint& endpoint, const LocalHints& hints,
                             bool on_one_host) {
    if (request.library != "nccl" && request.library != "mpi") return;
    const SocketInterface interface = interface_for_sockets(request, endpoint, hints, on_one_host);
    // Both may run on libfabric, whose providers for IP take any interface.
    for (const char* provider : {"TCP", "NET", "SOCKETS", "UDP"})
        set_environment(fmt::format("FI_{}_IFACE", provider), interface.name);
    if (request.library == "nccl") return confine_nccl(interface, on_one_host);
    confine_mpi(interface);
    confine_ucx_in_mpi(request, endpoint, on_one_host);
}

}  // namespace wiregap
