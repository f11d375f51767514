// Finds the native transport whose devices a library such as UCX or libfabric runs on.
#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "backend/libraries/ucx_tls.hpp"
#include "backend/transports.hpp"
#include "base/environment.hpp"
#include "job/devices.hpp"
#include "job/surveys.hpp"
#include "plan/planner.hpp"

namespace wiregap {
namespace {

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

// UCX logs only one of several rails, so with a choice of devices we cannot tell which it used.
bool ucx_has_a_choice(const std::vector<Answer>& answers) {
    return std::ranges::any_of(answers, [](const Answer& answer) {
        const std::string devices = value_in(answer.variables, "UCX_NET_DEVICES");
        return answer.devices.empty() &&
               (devices == "all" || devices.find_first_of(",^[") != std::string::npos);
    });
}

// `route` is empty unless it is of the kind of the ranks' devices.
void note_strays(Cluster& cluster, const std::optional<Route>& route, const std::vector<Answer>& answers,
                 std::vector<std::string>& notes) {
    cluster.library_strays =
        !route || !follows(*route, cluster) || (transport_of(cluster).is_rdma && ucx_has_a_choice(answers));
    if (cluster.library_strays)
        notes.push_back(fmt::format(
            "{} may not keep to the ranks' devices, so it has no ceiling; see UCX_NET_DEVICES and UCX_TLS.",
            cluster.library.value()));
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

}  // namespace

// Our own traffic must use the same traffic class as UCX, whose default on RoCE v2 is DSCP 26.
unsigned traffic_class_of_ucx(const Cluster& cluster) {
    const Framing framing = cluster.port(0, cluster.ranks[0].device).port->framing;
    if (framing != Framing::roce_v2_ipv4 && framing != Framing::roce_v2_ipv6) return 0;
    const std::string set = from_environment("UCX_IB_TRAFFIC_CLASS").value_or("");
    unsigned traffic_class = 106;
    std::from_chars(set.data(), set.data() + set.size(), traffic_class);
    return traffic_class;
}

Cluster place_library(const Ask& ask, const Request& request, const std::string& library,
                      std::vector<std::string>& notes) {
    const std::string version = load_everywhere(ask, library);
    const bool is_ucx = transport_of(library).is_ucx;
    std::optional<std::string> refusal;
    std::vector<std::string> failures;
    std::string about_tcp;
    for (const char* name : {memory_transport, rdma_transport, other_rdma_transport, socket_transport}) {
        const Transport& native = transport_of(name);
        if (is_ucx && native.has_providers) continue;
        const std::vector<Answer> answers = survey(ask, name);
        const bool may_use = !is_ucx || ucx_may_use(native, answers);
        if (obstacle(answers) || (!native.uses_sockets && !may_use)) continue;
        Cluster cluster;
        Plan plan;
        try {
            cluster = cluster_of(name, answers, request);
            cluster.library = library;
            cluster.versions[library] = version;
            cluster.traffic_class = is_ucx ? traffic_class_of_ucx(cluster) : 0;
            if (!is_ucx) cluster.service_level = 0;
            plan = trial_plan(request, cluster);
        } catch (const UsageError& error) {
            if (!refusal && !native.shares_memory) refusal = error.what();
            continue;
        }
        if (!may_use) {
            about_tcp = ". " + how_to_ask_for_tcp(cluster);
            if (!refusal)
                refusal = library + " has neither shared memory nor RDMA to use between these ranks";
            break;
        }
        Coordinator coordinator(ask, cluster, Clock::now());
        const Trial trial = coordinator.try_out(plan, request.timeout / 2);
        coordinator.close_all();
        const std::string taken = !trial.route ? "" : is_ucx ? kind_of(trial.route->lanes.at(0)) : name;
        // A rank that has no peer works anywhere, and names no lanes.
        if (taken == name || (!trial.failure && (native.uses_sockets || !trial.route))) {
            if (is_ucx) note_strays(cluster, taken == name ? trial.route : std::nullopt, answers, notes);
            // A scan tries a library on one pair only, and chooses its ports afterwards.
            if (request.command != Command::scan)
                note_devices(cluster, devices_of_ranks(cluster), answers, request, notes);
            return cluster;
        }
        failures.push_back(fmt::format(
            "over {} on {}, {}", name, cluster.ranks[0].device,
            trial.failure.value_or(trial.route ? "it chose " + trial.route->summary : "it named no lanes")));
        if (native.is_rdma && !request.provider)
            notes.push_back(
                fmt::format("{} is not using the active RDMA ports: {}.", library, failures.back()));
    }
    if (failures.empty())
        throw UsageError(refusal.value_or("no native transport has an active device") + about_tcp);
    // Open MPI's mpirun puts its own libraries first for remote ranks only, so the versions may differ.
    const std::vector<Answer> loaded = survey(ask, library);
    for (std::size_t rank = 1; rank < loaded.size(); ++rank)
        if (loaded[rank].version != version)
            throw RunError(
                fmt::format("rank 0 has {} and rank {} has {}, and their first exchange failed: {}; give "
                            "every rank the same "
                            "one, and mind LD_LIBRARY_PATH",
                            version, rank, loaded[rank].version, fmt::join(failures, "; ")));

    throw RunError(
        fmt::format("{} cannot use the ranks' devices: {}; see whether {} lists them, and {} runs on them{}",
                    library, fmt::join(failures, "; "), is_ucx ? "ucx_info -d" : "fi_info",
                    is_ucx ? "ucx_perftest" : "fi_pingpong", about_tcp));
}

}  // namespace wiregap
