#include "job/placement.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "backend/libraries/libraries.hpp"
#include "backend/transports.hpp"
#include "job/devices.hpp"
#include "job/surveys.hpp"
#include "model/fabric.hpp"
#include "options/table.hpp"
#include "plan/planner.hpp"
#include "plan/refusals.hpp"
#include "probe/cpus.hpp"
#include "workload/disk/engines.hpp"

namespace wiregap {
namespace {

// Left to itself, NCCL takes no NIC on one host.
bool stays_on_one_host(const Ask& ask, const Request& request) {
    if (!library_of(request.library).chooses_its_path || request.transport) return false;
    const std::vector<Answer> answers = survey(ask, memory_transport);
    return is_one_host(answers) &&
           std::ranges::all_of(answers, [](const Answer& answer) { return answer.devices.empty(); });
}

Cluster place_on_a_transport(const Ask& ask, const Request& request, std::vector<std::string>& notes) {
    std::string transport = is_local(request.workload)        ? no_transport
                            : stays_on_one_host(ask, request) ? memory_transport
                                                              : request.transport.value_or(rdma_transport);
    if (transport_of(transport).is_library) return place_library(ask, request, transport, notes);
    std::vector<Answer> answers = survey(ask, transport);
    // Of the libraries, only NCCL can use those other NICs.
    if (obstacle(answers) && !request.transport &&
        (!request.library || library_of(request.library).chooses_its_path))
        if (std::vector<Answer> others = survey(ask, other_rdma_transport); !obstacle(others))
            std::tie(transport, answers) = std::pair(other_rdma_transport, std::move(others));
    if (const auto reason = obstacle(answers); reason && !request.transport) {
        notes.push_back(fmt::format("Using tcp, since verbs is not available: {}.", *reason));
        answers = survey(ask, transport = socket_transport);
    } else if (const auto note =
                   transport_of(transport).is_rdma ? tcp_by_variables(answers, request) : std::nullopt) {
        notes.push_back(*note);
        answers = survey(ask, transport = socket_transport);
    }
    if (const auto reason = obstacle(answers))
        throw RunError(fmt::format("{} is not available: {}", transport, *reason));
    Cluster cluster = cluster_of(transport, answers, request);
    note_devices(cluster, devices_of_ranks(cluster), answers, request, notes);
    if (request.library) {
        find_library(*request.library).check(request, terms_of(request), transport);
        cluster.steers_library = request.transport || !answers[0].devices.empty();
        cluster.versions[*request.library] = load_everywhere(ask, *request.library);
        if (library_of(request.library).uses_ucx_for_rdma)
            cluster.traffic_class = traffic_class_of_ucx(cluster);
    }
    return cluster;
}

}  // namespace

std::optional<std::string> obstacle(const std::vector<Answer>& answers) {
    for (std::size_t rank = 0; rank < answers.size(); ++rank) {
        const Answer& answer = answers[rank];
        const std::string where = rank == 0 ? "" : fmt::format("on rank {}, ", rank);
        if (!answer.host) return where + answer.error.value_or("no answer");
        if (std::ranges::none_of(ports_of(*answer.host), [](PortRef ref) { return ref.port->active; }))
            return where + "no port is active";
    }
    return std::nullopt;
}

std::vector<Answer> survey(const Ask& ask, const std::string& transport) {
    return ask(to_all({.kind = OrderKind::survey, .may_fail = true, .transport = transport}));
}

std::string load_everywhere(const Ask& ask, const std::string& library) {
    const std::vector<Answer> loaded = survey(ask, library);
    for (std::size_t rank = 0; rank < loaded.size(); ++rank)
        if (const auto& error = loaded[rank].error)
            throw RunError(fmt::format("{} is not available on rank {}: {}", library, rank, *error));
    return loaded[0].version;
}

Cluster cluster_of(const std::string& transport, const std::vector<Answer>& answers, const Request& request) {
    Cluster cluster = hosts_and_nodes(transport, answers, request);
    const auto leaves_host = [&](Edge edge) {
        return cluster.ranks[edge.from].host != cluster.ranks[edge.to].host;
    };
    if (transport_of(transport).shares_memory && std::ranges::any_of(edges_of(request, cluster), leaves_host))
        throw UsageError(
            fmt::format("--transport {} needs all ranks on one host, and these are on {}; use verbs or tcp",
                        transport, cluster.hosts.size()));

    follow_nccl_path(cluster, answers[0], request);
    assign_gpus(cluster, answers);
    assign_devices(cluster, answers, request);
    return cluster;
}

Cluster hosts_and_nodes(const std::string& transport, const std::vector<Answer>& answers,
                        const Request& request) {
    Cluster cluster{.transport = transport, .hosts = {}, .ranks = {}, .link_rate = request.link_rate};
    std::map<std::string, std::string> cpus_by_machine;
    for (const Answer& answer : answers) {
        const Host& host = answer.host.value();
        const auto known = std::ranges::find_if(cluster.hosts, [&](const Host& other) {
            return other.machine == host.machine && other.network == host.network;
        });
        cluster.ranks.emplace_back(answer.rank).host = static_cast<unsigned>(known - cluster.hosts.begin());
        if (known == cluster.hosts.end()) cluster.hosts.push_back(host);
        cpus_by_machine[host.machine] = cpus::in_either(cpus_by_machine[host.machine], answer.rank.cpus);
    }
    for (Host& host : cluster.hosts) host.cores = cpus::count(cpus_by_machine[host.machine]);
    if (request.nodes && cluster.hosts.size() > 1)
        throw UsageError(
            fmt::format("--nodes divides the ranks of one host, and these are on {}", cluster.hosts.size()));
    for (std::size_t rank = 0; rank < answers.size(); ++rank)
        cluster.ranks[rank].node = request.nodes
                                       ? static_cast<unsigned>(rank * *request.nodes / answers.size())
                                       : cluster.ranks[rank].host;
    return cluster;
}

void follow_nccl_path(Cluster& cluster, const Answer& survey, const Request& request) {
    if (!transport_of(cluster).is_rdma) return;
    const auto setting = [&](const char* name) { return nccl_path_setting(name, survey.variables, request); };
    if (const std::vector<PortRef> fabric = fabric_ports(cluster.hosts[0]);
        !fabric.empty() && is_roce(fabric[0].port->framing))
        cluster.traffic_class = setting("NCCL_IB_TC").value_or(cluster.traffic_class);
    cluster.service_level = setting("NCCL_IB_SL").value_or(0) % 16;
}

Cluster place_ranks(const Ask& ask, const Request& request, std::vector<std::string>& notes,
                    const Observer& observer) {
    Cluster cluster = place_on_a_transport(ask, request, notes);
    check_gpu_options(as_placed(request, cluster));
    keep_to_rails(ask, request, cluster, notes);
    try_gpus(ask, request, cluster, notes);
    // Before a file is made for it.
    for (const Engine engine : request.engines)
        if (const char* module = module_of(engine)) cluster.versions[module] = load_everywhere(ask, module);
    if (is_disk(request.workload)) prepare_files(ask, request, cluster, notes, observer);
    return cluster;
}

}  // namespace wiregap
