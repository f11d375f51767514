#include "job/placement.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "backend/libraries/libraries.hpp"
#include "backend/libraries/ucx_tls.hpp"
#include "backend/transports.hpp"
#include "base/environment.hpp"
#include "job/devices.hpp"
#include "model/fabric.hpp"
#include "options/table.hpp"
#include "plan/planner.hpp"
#include "plan/refusals.hpp"
#include "probe/cpus.hpp"
#include "workload/disk/engines.hpp"

namespace wiregap {
namespace {

// Why these ranks cannot use the transport, if they cannot.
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

// Loads a library on every rank, and returns its version.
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

// Lanes are named as UCX names them: "posix/memory", "tcp/eth0", "rc_mlx5/mlx5_0:1".
std::string kind_of(const std::string& lane) {
    if (lane.starts_with("tcp/")) return socket_transport;
    return lane.ends_with("/memory") ? memory_transport : rdma_transport;
}

bool follows(const Route& route, const Cluster& cluster) {
    return std::ranges::all_of(route.lanes, [&](const std::string& lane) {
        const std::string device = lane.substr(lane.find('/') + 1);
        return std::ranges::any_of(cluster.ranks, [&](const Rank& rank) {
            return device == rank.device || device.starts_with(rank.device + ':');
        });
    });
}

// Our own traffic must use the same traffic class as UCX, whose default on RoCE v2 is DSCP 26.
unsigned traffic_class_of_ucx(const Cluster& cluster) {
    const Framing framing = cluster.port(0, cluster.ranks[0].device).port->framing;
    if (framing != Framing::roce_v2_ipv4 && framing != Framing::roce_v2_ipv6) return 0;
    const std::string set = from_environment("UCX_IB_TRAFFIC_CLASS").value_or("");
    unsigned traffic_class = 106;
    std::from_chars(set.data(), set.data() + set.size(), traffic_class);
    return traffic_class;
}

// UCX logs only one of several rails, so with a choice of devices we cannot tell which it used.
bool ucx_has_a_choice(const std::vector<Answer>& answers) {
    return std::ranges::any_of(answers, [](const Answer& answer) {
        const std::string devices = value_in(answer.variables, "UCX_NET_DEVICES");
        return answer.devices.empty() &&
               (devices == "all" || devices.find_first_of(",^[") != std::string::npos);
    });
}

// Whether the user lets UCX go over that native transport's devices, on every rank. Only tcp must be asked
// for.
bool ucx_may_use(const Transport& native, const std::vector<Answer>& answers) {
    return std::ranges::all_of(answers, [&](const Answer& answer) {
        const std::string tls = value_in(answer.variables, "UCX_TLS");
        if (native.shares_memory) return ucx_tls::allows_shared_memory(tls);
        return !answer.devices.empty() ||
               (native.uses_sockets ? ucx_tls::asks_for_tcp(tls) : ucx_tls::allows_rdma(tls));
    });
}

std::string how_to_ask_for_tcp(const Cluster& cluster) {
    return fmt::format(
        "UCX's tcp transport lets whoever reaches it read and write a rank's memory, so it is opened only on "
        "request: give every rank --device {} or UCX_TLS=tcp, or measure the network without {} by "
        "--transport tcp",
        cluster.ranks[0].device, cluster.library.value());
}

// One small operation on every edge.
Plan trial_plan(const Request& request, const Cluster& cluster) {
    Request one;
    one.transport = cluster.library;
    one.workload = is_stream(request.workload) ? request.workload : Workload::allreduce;
    if (is_stream(one.workload)) one.pairs = edges_of(request, static_cast<unsigned>(cluster.ranks.size()));
    one.gid_index = request.gid_index;
    one.traffic_class = request.traffic_class;
    one.service_level = request.service_level;
    return plan_for(one, cluster, cluster.devices(), 64_B);
}

// A library chooses its own path. It is offered each native transport's devices in turn, until it takes them.
Cluster place_library(const Ask& ask, const Request& request, const std::string& library,
                      std::vector<std::string>& notes) {
    const std::string version = load_everywhere(ask, library);
    std::optional<std::string> refusal, failure;
    std::string about_tcp;
    for (const char* name : {memory_transport, rdma_transport, socket_transport}) {
        const Transport& native = transport_of(name);
        const std::vector<Answer> answers = survey(ask, name);
        if (obstacle(answers) || (!native.uses_sockets && !ucx_may_use(native, answers))) continue;
        Cluster cluster;
        Plan plan;
        try {
            cluster = cluster_of(name, answers, request);
            cluster.library = library;
            cluster.versions[library] = version;
            cluster.traffic_class = traffic_class_of_ucx(cluster);
            plan = trial_plan(request, cluster);
        } catch (const UsageError& error) {
            if (!refusal && !native.shares_memory) refusal = error.what();
            continue;
        }
        if (!ucx_may_use(native, answers)) {
            about_tcp = ". " + how_to_ask_for_tcp(cluster);
            if (!refusal)
                refusal = library + " has neither shared memory nor RDMA to use between these ranks";
            break;
        }
        Coordinator coordinator(ask, cluster, Clock::now());
        const Trial trial = coordinator.try_out(plan, request.timeout / 2);
        coordinator.close_all();
        const std::string taken = trial.route ? kind_of(trial.route->lanes.at(0)) : "";
        // A rank that has no peer works anywhere, and names no lanes.
        if (taken == name || (!trial.failure && (native.uses_sockets || !trial.route))) {
            cluster.library_strays = taken != name || !follows(*trial.route, cluster) ||
                                     (native.is_rdma && ucx_has_a_choice(answers));
            if (cluster.library_strays)
                notes.push_back(
                    fmt::format("{} may not keep to the ranks' devices, so it has no ceiling; see "
                                "UCX_NET_DEVICES and UCX_TLS.",
                                library));
            // A scan tries a library on one pair only, and chooses its ports afterwards.
            if (request.command != Command::scan)
                note_devices(cluster, devices_of_ranks(cluster), answers, request, notes);
            return cluster;
        }
        failure = fmt::format(
            "over {} on {}, {}", name, cluster.ranks[0].device,
            trial.failure.value_or(trial.route ? "it chose " + trial.route->summary : "it named no lanes"));
        if (native.is_rdma)
            notes.push_back(fmt::format("{} is not using the active RDMA ports: {}.", library, *failure));
    }
    if (!failure) throw UsageError(refusal.value_or("no native transport has an active device") + about_tcp);
    throw RunError(
        fmt::format("{} cannot use the ranks' devices: {}; see whether ucx_info -d lists them, and "
                    "ucx_perftest runs on them{}",
                    library, *failure, about_tcp));
}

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
    try_gpus(ask, request, cluster, notes);
    // Before a file is made for it.
    for (const Engine engine : request.engines)
        if (const char* module = module_of(engine)) cluster.versions[module] = load_everywhere(ask, module);
    if (is_disk(request.workload)) prepare_files(ask, request, cluster, notes, observer);
    return cluster;
}

}  // namespace wiregap
