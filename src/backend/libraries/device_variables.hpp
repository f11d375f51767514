#pragma once

// The environment variables by which a user's own job chooses its network, and which ports they select.

#include <map>
#include <span>

#include "model/cluster.hpp"
#include "model/request.hpp"

namespace wiregap {

using NetworkVariables = std::map<std::string, std::string>;

// Those that this process had at the first call, which must come before any library is steered.
const NetworkVariables& users_network_variables();
// Empty if it is not set.
std::string value_in(const NetworkVariables& variables, const std::string& name);

// NCCL's traffic class, service level or GID index, which wiregap's own traffic takes too. Nothing if it is
// not set, or the run is of another library.
std::optional<unsigned> nccl_path_setting(const std::string& name, const NetworkVariables& variables,
                                          const Request& request);

// Those in the environment or in nccl.conf that override NCCL's own choices, and that a job could run
// without. The ones that describe the site's network or its topology are not among them.
NetworkVariables nccl_tuning_variables();

// nccl.conf fills in what the environment lacks. For one of its settings, this is the value that gives NCCL
// its own choice back.
std::optional<std::string> value_that_unsets(const std::string& name);

struct DeviceVariable {
    const char* name;
    bool names_rdma_ports;  // or else network interfaces
    const char* library;    // that reads it
    bool by_prefix = false;
    bool excludes = false;

    bool names_devices_of(const Transport& t) const { return names_rdma_ports ? t.is_rdma : t.uses_sockets; }
};

// Where two variables contradict each other, the earlier one counts.
std::span<const DeviceVariable> device_variables();
bool has_device_variable(const NetworkVariables& variables);
// A library's run follows that library's variables. wiregap's own traffic stands in for any job's, and
// follows them all.
bool applies_to(const DeviceVariable& variable, const Request& request, const std::string& transport);

struct Selection {
    std::vector<PortRef> ports{};          // of the host, down or active; none if no variable applies
    std::vector<std::string> variables{};  // that they agree with
    std::optional<std::string> error{};    // if variables apply, and none of them selects an active port
};

// Loopback is never selected, since no other host reaches it.
Selection select_ports(const Host& host, const std::string& transport, const NetworkVariables& variables,
                       const Request& request);

// Why the user's own job would go between hosts over tcp though there are RDMA ports, if it would.
std::optional<std::string> reason_to_use_tcp(const NetworkVariables& variables, const Request& request);

}  // namespace wiregap
