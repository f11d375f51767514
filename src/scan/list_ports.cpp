#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "backend/transports.hpp"
#include "job/devices.hpp"
#include "job/placement.hpp"
#include "plan/planner.hpp"
#include "scan/ports.hpp"
#include "scan/ranks.hpp"
#include "scan/sides.hpp"

namespace wiregap {
namespace {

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

// A rank that sees no GPU is left out, unless none does.
void find_gpus(Record& record, std::vector<Answer> surveys) {
    const bool has_any =
        std::ranges::any_of(surveys, [](const Answer& survey) { return !survey.gpus.empty(); });
    std::vector<LostRank>& lost = record.scan.value().lost;
    for (unsigned rank = 0; rank < surveys.size() && has_any; ++rank) {
        if (!surveys[rank].gpus.empty()) continue;
        surveys[rank].memory.clear();
        if (std::ranges::count(lost, rank, &LostRank::rank) == 0)
            lost.push_back({rank, fmt::format("rank {} has no GPU: {}", rank, surveys[rank].why_no_gpu)});
    }
    assign_gpus(record.cluster, surveys);
}

// The data is staged only if the direct path fails on several hosts. One on which it fails alone is at fault.
void try_gpu_path(const ScanRanks& job, Request request, Record& record) {
    const Scan& scan = record.scan.value();
    const Partners partners(record.cluster, scan);
    request.pairs = {{0, 1}};
    std::vector<std::string> notes;
    Cluster pair;
    for (unsigned attempt = 0; attempt < 3 && scan.ports.size() > 1; ++attempt) {
        const Side side{static_cast<unsigned>(attempt * scan.ports.size() / 3)};
        const auto partner = partners.choose(side, attempt, true, [](Side /*any*/) { return true; });
        if (!partner) continue;
        pair = cluster_of_ports(record.cluster, scan, {side.port, *partner});
        notes.clear();
        const Ask ask = among(job, {scan.ports[side.port].rank, scan.ports[*partner].rank});
        try_gpus(ask, request, pair, notes);
        if (notes.empty()) break;
    }
    std::tie(record.cluster.why_staged, record.cluster.why_staged_in_node) =
        std::tie(pair.why_staged, pair.why_staged_in_node);
    std::ranges::move(notes, std::back_inserter(record.notes));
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
    if (request.wants_gpu()) find_gpus(record, present);
    choose_ports(record, named, selected_ports(record, present, request));
    UsedDevices used;
    for (const ScanPort& port : scan.ports) used.emplace(record.cluster.ranks[port.rank].host, port.device);
    note_devices(record.cluster, used, present, request, record.notes);
    if (transport_of(record.cluster).shares_memory && spans_hosts(record.cluster, scan))
        throw UsageError("--transport shm needs all ranks on one host; use verbs or tcp");
    if (request.wants_gpu()) try_gpu_path(job, request, record);
}

}  // namespace wiregap
