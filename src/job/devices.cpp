#include "job/devices.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "model/fabric.hpp"
#include "plan/pinning.hpp"
#include "plan/rails.hpp"

namespace wiregap {
namespace {

std::vector<std::string> active_names(const std::vector<PortRef>& ports) {
    std::vector<std::string> names;
    for (const PortRef ref : ports)
        if (ref.port->active) names.push_back(device_name(ref));
    return names;
}

// "mlx5_0" stands for its first active port, and "mlx5_0:1" is accepted for a NIC of one port too.
std::string named_device(const Host& host, const std::string& wanted, const std::string& transport) {
    bool exists = false;
    for (const PortRef ref : ports_of(host)) {
        if (wanted != ref.nic->name && wanted != port_name(ref)) continue;
        if (ref.port->active) return device_name(ref);
        exists = true;
    }
    throw UsageError(fmt::format("--device: '{}' {} on {}; the active {} devices there are {}", wanted,
                                 exists ? "is down" : "was not found", host.name, transport,
                                 fmt::join(active_names(ports_of(host)), ", ")));
}

// The fabric's ports come first. Empty if the selection is just those, among which the default chooses best.
std::vector<std::string> selected_devices(const Host& host, const Selection& selection) {
    if (selection.error) throw UsageError(*selection.error);
    const std::vector<std::string> fabric = active_names(fabric_ports(host));
    std::vector<std::string> names = active_names(selection.ports);
    std::stable_partition(names.begin(), names.end(),
                          [&](const std::string& name) { return std::ranges::count(fabric, name) != 0; });
    return names == fabric ? std::vector<std::string>() : names;
}

// As NCCL does, a rank with a GPU takes the selected port that is nearest to it.
std::vector<std::string> nearest_to_gpu(const Cluster& cluster, unsigned rank,
                                        std::vector<std::string> devices) {
    const auto number = cluster.ranks[rank].gpu;
    if (!number || cluster.has_pretend_nodes()) return devices;
    const Gpu& gpu = cluster.gpu(rank, *number);
    if (gpu.nic && std::ranges::count(devices, *gpu.nic) != 0) return {*gpu.nic};
    const auto distance = [&](const std::string& device) {
        return gpu.distance_to(cluster.port(rank, device).nic->name).value_or(Distance::system);
    };
    const Distance least = distance(std::ranges::min(devices, {}, distance));
    std::erase_if(devices, [&](const std::string& device) { return distance(device) != least; });
    return devices;
}

std::string why_not_followed(std::string_view name, const Cluster& cluster, const Answer& survey,
                             const Request& request) {
    const auto variables = device_variables();
    const auto variable = std::ranges::find_if(variables, [&](const DeviceVariable& known) {
        return known.name == name && known.names_devices_of(transport_of(cluster));
    });
    if (variable == variables.end())
        return transport_of(cluster).is_rdma
                   ? "it is for sockets, and this run is over RDMA; --transport tcp measures that network"
                   : "it is for RDMA ports, and this run is over tcp";
    if (!survey.devices.empty()) return "--device overrides it";
    if (transport_of(cluster).uses_sockets && cluster.known_hosts() == 1)
        return "the ranks are on one host, so their traffic stays on loopback";
    if (!applies_to(*variable, request, cluster.transport))
        return "it is for another library than this run's";
    return "another library's choice comes first, or it selects none of those in use";
}

}  // namespace

Selection selection_of(const Cluster& cluster, unsigned rank, const Answer& survey, const Request& request) {
    const bool is_tcp = transport_of(cluster).uses_sockets;
    if (!survey.devices.empty() || (is_tcp && cluster.known_hosts() == 1)) return {};
    Selection selection = select_ports(cluster.host_of(rank), cluster.transport, survey.variables, request);
    // Two interfaces are seldom on one network, so all ranks keep to the first.
    if (is_tcp && !selection.ports.empty())
        selection.ports = {
            *std::ranges::find_if(selection.ports, [](PortRef ref) { return ref.port->active; })};
    return selection;
}

void assign_devices(Cluster& cluster, const std::vector<Answer>& surveys, const Request& request) {
    std::vector<std::vector<std::string>> all_named;
    for (unsigned rank = 0; rank < surveys.size(); ++rank) {
        const Host& host = cluster.host_of(rank);
        const Answer& survey = surveys[rank];
        std::vector<std::string> named = selected_devices(host, selection_of(cluster, rank, survey, request));
        for (const std::string& wanted : survey.devices)
            named.push_back(named_device(host, wanted, cluster.transport));
        all_named.push_back(named);
        if (survey.devices.empty() && !named.empty()) named = nearest_to_gpu(cluster, rank, named);
        cluster.ranks[rank].device =
            named.empty() ? default_device(cluster, rank) : named[cluster.local_rank(rank) % named.size()];
    }
    if (std::ranges::all_of(all_named, &std::vector<std::string>::empty) &&
        std::ranges::all_of(surveys, [](const Answer& survey) { return survey.gpus.empty(); }))
        swap_for_nearer_nics(cluster);
    if (request.rails > 1U && transport_of(cluster).is_rdma) assign_rails(cluster, all_named, *request.rails);
}

bool is_one_host(const std::vector<Answer>& surveys) {
    std::set<std::pair<std::string, std::string>> hosts;
    for (const Answer& survey : surveys)
        if (survey.host) hosts.emplace(survey.host->machine, survey.host->network);
    return hosts.size() == 1;
}

std::optional<std::string> tcp_by_variables(const std::vector<Answer>& surveys, const Request& request) {
    if (request.transport || request.rails > 1U || is_one_host(surveys) ||
        std::ranges::any_of(surveys, [](const Answer& survey) { return !survey.devices.empty(); }))
        return std::nullopt;
    for (const Answer& survey : surveys)
        if (const auto reason = reason_to_use_tcp(survey.variables, request))
            return fmt::format("Using tcp, since {}. To measure the RDMA ports, give --transport verbs.",
                               *reason);
    return std::nullopt;
}

UsedDevices devices_of_ranks(const Cluster& cluster) {
    UsedDevices used;
    for (const Rank& rank : cluster.ranks) {
        used.emplace(rank.host, rank.device);
        for (const std::string& rail : rank.more_rails) used.emplace(rank.host, rail);
    }
    return used;
}

void note_devices(const Cluster& cluster, const UsedDevices& used, const std::vector<Answer>& surveys,
                  const Request& request, std::vector<std::string>& notes) {
    if (!transport_of(cluster).uses_sockets && !transport_of(cluster).is_rdma) return;
    std::set<std::string> followed, chosen, left_out;
    std::map<std::string, std::string> not_followed;
    for (unsigned rank = 0; rank < surveys.size(); ++rank) {
        const Answer& survey = surveys[rank];
        const Selection selection = selection_of(cluster, rank, survey, request);
        followed.insert(selection.variables.begin(), selection.variables.end());
        for (const DeviceVariable& variable : device_variables())
            if (const std::string value = value_in(survey.variables, variable.name);
                !value.empty() && value != "all" && !not_followed.contains(variable.name))
                not_followed[variable.name] =
                    fmt::format("{}={} did not choose the devices, since {}.", variable.name, value,
                                why_not_followed(variable.name, cluster, survey, request));
        // With no variable, idle RDMA ports are of the same fabric, or are left out for being slower.
        const bool has_other_networks =
            !selection.variables.empty() ||
            (transport_of(cluster).uses_sockets && cluster.known_hosts() > 1 && survey.devices.empty());
        for (const std::string& device : active_names(ports_of(cluster.host_of(rank)))) {
            const bool is_used = used.contains({cluster.ranks[rank].host, device});
            if (is_used && !selection.variables.empty()) chosen.insert(device);
            if (!is_used && has_other_networks && device != "lo") left_out.insert(device);
        }
    }
    if (!followed.empty())
        notes.push_back(fmt::format("Using {}, as selected by {}.", fmt::join(chosen, ", "),
                                    fmt::join(followed, " and ")));
    for (const auto& [name, note] : not_followed)
        if (!followed.contains(name)) notes.push_back(note);
    if (!left_out.empty())
        notes.push_back(
            fmt::format("This run leaves out {}. To measure another device, name it with --device.",
                        fmt::join(left_out, ", ")));
}

}  // namespace wiregap
