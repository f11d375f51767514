#include "nixl/agent.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>

#include "backend/addresses.hpp"
#include "base/environment.hpp"
#include "nixl/module.hpp"
#include "ucx/path.hpp"

namespace wiregap::nixl {
namespace {

nixl_blob_t blob_of(Notice notice) { return {reinterpret_cast<const char*>(&notice), sizeof notice}; }

// NIXL lets the environment override whatever it is told of UCX. Agents that start together want the same
// values.
void put_in_environment(const std::map<std::string, std::string>& settings) {
    static std::mutex mutex;
    const std::lock_guard lock(mutex);
    for (const auto& [name, value] : settings)
        if (from_environment("UCX_" + name) != value) set_environment("UCX_" + name, value);
}

}  // namespace

nixl_status_t check(nixl_status_t status, const char* call) {
    if (status < 0) throw RunError(fmt::format("{} in NIXL: {}", call, nixlEnumStrings::statusStr(status)));
    return status;
}

std::string require_plugin(nixlAgent& agent, const std::string& plugin, const char* remedy) {
    std::vector<nixl_backend_t> plugins;
    check(agent.getAvailPlugins(plugins), "getAvailPlugins");
    std::string list = plugins.empty() ? "none" : fmt::format("{}", fmt::join(plugins, ", "));
    if (std::ranges::count(plugins, plugin) == 0)
        throw RunError(
            fmt::format("NIXL has no {0} plugin (it has {1}); build it with {2}, or name the folder of "
                        "libplugin_{0}.so in NIXL_PLUGIN_DIR",
                        plugin, list, remedy));
    return list;
}

std::string describe() {
    nixlAgent agent("wiregap", {});
    return "NIXL's plugins: " + require_plugin(agent, "UCX", "-Ducx_path");
}

Agent::Agent(const Endpoint& endpoint, const Plan& plan, std::vector<std::span<std::byte>> regions,
             const std::vector<Qp>& qps)
    : rank_(endpoint.rank),
      regions_(std::move(regions)),
      agent_(fmt::format("wiregap-{}", rank_), {}),
      gpus_(plan.gpu ? plan.gpu->numbers : GpuNumbers(plan.ranks())),
      registered_(segment_of(gpus_[rank_])) {
    for (const Qp qp : qps) qps_.push_back({qp});
    ucx::listen_to_log();
    put_in_environment(ucx::steer(endpoint, plan));
    // NIXL asks UCX to detect a peer's failure, which its shared-memory transports by default cannot.
    nixl_b_params_t settings;
    if (endpoint.port.framing == Framing::none) settings["ucx_error_handling_mode"] = "none";
    nixlBackendH* backend = nullptr;
    check(agent_.createBackend("UCX", settings, backend), "createBackend");
    for (const auto region : regions_)
        if (!region.empty())
            registered_.addDesc({address_of(region.data()), region.size(), gpus_[rank_].value_or(0)});
    check(agent_.registerMem(registered_), "registerMem");
}

Agent::~Agent() {
    for (const Way& way : qps_) {
        for (const Request& request : way.requests) agent_.releaseXferReq(request.handle);
        for (const auto& [shape, handle] : way.finished) agent_.releaseXferReq(handle);
    }
    for (const auto& [rank, peer] : peers_) agent_.invalidateRemoteMD(peer.name);
    agent_.deregisterMem(registered_);
}

std::string Agent::address() const {
    nixl_blob_t metadata;
    check(agent_.getLocalMD(metadata), "getLocalMD");
    std::string address = join_parts({metadata});
    for (const auto region : regions_) address += join_parts({std::to_string(address_of(region.data()))});
    return address;
}

void Agent::connect(const Addresses& addresses) {
    route_ = ucx::route_of([&] {
        for (Way& way : qps_) {
            const unsigned rank = peer_of(way.qp, rank_);
            const auto [entry, is_new] = peers_.try_emplace(rank);
            Peer& peer = entry->second;
            way.peer = &peer;
            if (!is_new) continue;
            check(agent_.loadRemoteMD(part_of(address_from(addresses, rank), 0), peer.name), "loadRemoteMD");
            for (std::size_t i = 1; i <= regions_.size(); ++i)
                peer.regions.push_back(std::stoull(part_of(address_from(addresses, rank), i)));
        }
    });
}

nixlXferReqH* Agent::make_request(const Way& way, nixl_xfer_op_t verb, std::size_t region,
                                  std::span<const Piece> pieces) const {
    const std::optional<unsigned> own = gpus_[rank_];
    const std::optional<unsigned> other = gpus_[peer_of(way.qp, rank_)];
    nixl_xfer_dlist_t local(segment_of(own));
    nixl_xfer_dlist_t remote(segment_of(other));
    for (const Piece& piece : pieces) {
        local.addDesc({address_of(piece.local), piece.size, own.value_or(0)});
        remote.addDesc({way.peer->regions[region] + piece.remote_offset, piece.size, other.value_or(0)});
    }
    nixlXferReqH* handle = nullptr;
    check(agent_.createXferReq(verb, local, remote, way.peer->name, handle), "createXferReq");
    return handle;
}

void Agent::start(std::size_t qp, nixl_xfer_op_t verb, std::size_t region, std::span<const Piece> pieces,
                  std::uint32_t label, std::optional<Notice> notice) {
    Way& way = qps_[qp];
    const Shape shape{verb, region, pieces.size(), pieces[0].local, pieces[0].remote_offset, pieces[0].size};
    const auto used = way.finished.extract(shape);
    way.requests.push_back({used ? used.mapped() : make_request(way, verb, region, pieces), shape, label});
    nixl_opt_args_t options;
    if (notice) options.notif = blob_of(*notice);
    check(agent_.postXferReq(way.requests.back().handle, &options), "postXferReq");
}

std::optional<std::uint32_t> Agent::next_finished(std::size_t qp) {
    std::deque<Request>& requests = qps_[qp].requests;
    if (requests.empty() ||
        check(agent_.getXferStatus(requests.front().handle), "a transfer") == NIXL_IN_PROG)
        return std::nullopt;
    const Request request = requests.front();
    requests.pop_front();
    // Bound the cache of requests, which varying sizes would grow for ever.
    if (qps_[qp].finished.size() < 4096) {
        qps_[qp].finished.emplace(request.shape, request.handle);
    } else {
        check(agent_.releaseXferReq(request.handle), "releaseXferReq");
    }
    return request.label;
}

void Agent::notify(std::size_t qp, Notice notice) {
    check(agent_.genNotif(qps_[qp].peer->name, blob_of(notice)), "genNotif");
}

bool Agent::listen() {
    nixl_notifs_t arrived;
    check(agent_.getNotifs(arrived), "getNotifs");
    for (const auto& [sender, blobs] : arrived) {
        for (const nixl_blob_t& blob : blobs) {
            Notice notice{};
            blob.copy(reinterpret_cast<char*>(&notice), sizeof notice);
            counts_[notice.count] += notice.amount;
        }
    }
    return !arrived.empty();
}

}  // namespace wiregap::nixl
