#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "backend/transports.hpp"
#include "job/devices.hpp"
#include "job/placement.hpp"
#include "plan/planner.hpp"
#include "scan/ports.hpp"
#include "scan/ranks.hpp"

namespace wiregap {
namespace {

// Gives orders to these ranks as if they were the whole job.
Ask among(const ScanRanks& job, std::vector<unsigned> ranks) {
    return [&job, ranks = std::move(ranks)](const OrderFor& order_for) {
        Orders orders;
        for (unsigned plan_rank = 0; plan_rank < ranks.size(); ++plan_rank) {
            Order& order = orders.emplace_back(ranks[plan_rank], order_for(plan_rank)).second;
            order.may_fail = true;
            order.plan_rank = plan_rank;
        }
        return job.ask(std::move(orders));
    };
}

bool has_active_port(const Answer& answer) {
    return answer.host &&
           std::ranges::any_of(ports_of(*answer.host), [](PortRef ref) { return ref.port->active; });
}

// The first pair that works shows which devices a library takes.
Cluster try_library(const ScanRanks& job, const Request& request, std::vector<std::string>& notes) {
    const unsigned half = job.world / 2;
    const unsigned tries = std::min(half, 3U);
    for (unsigned attempt = 0;; ++attempt) try {
            const unsigned first = attempt * half / tries;
            return place_ranks(among(job, {first, first + half}), request, notes);
        } catch (const std::runtime_error&) {
            if (attempt + 1 == tries) throw;
        }
}

// A rank whose variables select no active port is left out. If that is so on all ranks, it is a usage error.
SelectedPorts selected_ports(Record& record, const std::vector<Answer>& surveys, const Request& request) {
    std::vector<LostRank>& lost = record.scan.value().lost;
    SelectedPorts selected;
    for (unsigned rank = 0; rank < surveys.size(); ++rank) {
        if (std::ranges::count(lost, rank, &LostRank::rank) != 0) continue;
        const Selection selection = selection_of(record.cluster, rank, surveys[rank], request);
        for (const PortRef ref : selection.ports)
            selected[record.cluster.ranks[rank].host].insert(device_name(ref));
        if (!selection.error) continue;
        lost.push_back({rank, fmt::format("rank {}: {}", rank, *selection.error)});
        if (lost.size() == surveys.size()) throw UsageError(*selection.error);
    }
    return selected;
}

}  // namespace

void list_ports(const ScanRanks& job, const Request& given, Record& record) {
    Request request = given;
    request.nodes.reset();
    std::vector<unsigned> all(job.world);
    std::iota(all.begin(), all.end(), 0U);
    const auto survey = [&](const std::string& transport) {
        return among(job, all)(to_all({.kind = OrderKind::survey, .transport = transport}));
    };
    // A survey of shared memory cannot fail, so it names the hosts on which the real one does.
    const std::vector<Answer> present = survey(memory_transport);
    Cluster tried{.transport = request.transport.value_or(rdma_transport), .hosts = {}, .ranks = {}};
    if (transport_of(tried.transport).is_library) tried = try_library(job, request, record.notes);
    const std::vector<Answer> loaded = tried.library ? survey(*tried.library) : present;
    std::vector<Answer> answers = survey(tried.transport);
    const auto able = [](const std::vector<Answer>& list) {
        return std::ranges::count_if(list, has_active_port);
    };
    const auto why_not = [&] {
        return std::ranges::find_if_not(answers, has_active_port)->error.value_or("no port is active");
    };
    if (!request.transport && able(answers) == 0)
        if (std::vector<Answer> others = survey(other_rdma_transport); able(others) != 0)
            std::tie(tried.transport, answers) = std::pair(other_rdma_transport, std::move(others));
    if (!request.transport && 2 * able(answers) < able(present)) {
        record.notes.push_back(fmt::format("Using tcp, since most ranks cannot use verbs: {}.", why_not()));
        answers = survey(tried.transport = socket_transport);
    } else if (const auto note = tcp_by_variables(present, request)) {
        record.notes.push_back(*note);
        answers = survey(tried.transport = socket_transport);
    }
    if (able(answers) == 0)
        throw RunError(fmt::format("{} is not available: {}", tried.transport, why_not()));

    Scan& scan =
        record.scan.emplace(Scan{request.sizes.empty() ? default_size(Workload::write) : request.sizes[0]});
    std::map<unsigned, std::string> losses = job.losses();
    std::vector<std::vector<std::string>> named;
    for (unsigned rank = 0; rank < job.world; ++rank) {
        named.push_back(present[rank].devices);
        const auto error = loaded[rank].error ? loaded[rank].error : answers[rank].error;
        if (!error) continue;
        losses.emplace(rank, fmt::format("rank {} cannot use {}: {}", rank,
                                         tried.library.value_or(tried.transport), *error));
        answers[rank] = present[rank];
        answers[rank].host =
            present[rank].host.value_or(Host{.name = "", .machine = "", .network = std::to_string(rank)});
        answers[rank].host->nics.clear();
    }
    for (auto& [rank, why] : losses) scan.lost.push_back({rank, std::move(why)});
    Cluster placed = hosts_and_nodes(tried.transport, answers, request);
    record.cluster = std::move(tried);
    record.cluster.hosts = std::move(placed.hosts);
    record.cluster.ranks = std::move(placed.ranks);
    record.cluster.link_rate = request.link_rate;
    follow_nccl_path(record.cluster, present[0], request);
    choose_ports(record, named, selected_ports(record, present, request));
    UsedDevices used;
    for (const ScanPort& port : scan.ports) used.emplace(record.cluster.ranks[port.rank].host, port.device);
    note_devices(record.cluster, used, present, request, record.notes);
    if (transport_of(record.cluster).shares_memory && spans_hosts(record.cluster, scan))
        throw UsageError("--transport shm needs all ranks on one host; use verbs or tcp");
}

}  // namespace wiregap
