#include "workload/session.hpp"

#include <algorithm>

#include "workload/collective/schedule.hpp"
#include "workload/collective/work.hpp"
#include "workload/moe/layout.hpp"
#include "workload/workloads.hpp"

namespace wiregap {

Counters Session::counters() const {
    Counters sum;
    for (const Connection* connection : connections())
        for (const auto& [name, value] : connection->counters()) sum[name] += value;
    return sum;
}

std::set<DataPath> Session::paths(const WaitPolicy& /*policy*/) {
    std::set<DataPath> all;
    for (const Connection* connection : connections()) all.merge(connection->paths());
    return all;
}

std::unique_ptr<Session> open_session(const Backend& backend, const Endpoint& endpoint, const Plan& plan,
                                      const Region& memory) {
    if (plan.moe) return open_moe(backend, endpoint, plan, memory);
    if (plan.load) return open_load(backend, endpoint, plan, memory);
    if (is_stream(plan.workload)) return open_stream(backend, endpoint, plan, memory);
    if (plan.workload == Workload::pingpong) return open_pingpong(backend, endpoint, plan, memory);
    if (plan.workload == Workload::sum) return open_sums(plan, memory);
    return open_collective(backend, endpoint, plan, memory);
}

Bytes memory_needed(const Plan& plan, unsigned rank) {
    if (plan.moe) return {MoeLayout(plan, rank).total};
    if (plan.copy) return copy_memory(plan);
    if (plan.disk) return plan.size * plan.settings.depth * plan.settings.threads;
    if (plan.load) return load_memory(plan);
    if (is_stream(plan.workload)) return stream_memory(plan);
    return {Layout(plan, 0).total};
}

bool can_share_memory(const Plan& a, const Plan& b) {
    const auto kind = [](const Plan& plan) {
        return std::tuple(plan.transport, needs_shared_memory(plan), plan.settings.huge_pages,
                          plan.gpu ? std::optional(plan.gpu->allocation) : std::nullopt);
    };
    return kind(a) == kind(b);
}

bool takes_part(const Plan& plan, unsigned rank) {
    if (plan.copy) return plan.gpu_of(rank).has_value();
    return !is_point_to_point(plan.workload) ||
           std::ranges::any_of(plan.pairs, [&](Edge pair) { return pair.from == rank || pair.to == rank; });
}

bool leads(const Plan& plan, unsigned rank) {
    return !is_point_to_point(plan.workload) ||
           std::ranges::any_of(plan.pairs, [&](Edge pair) { return plan.poster(pair) == rank; });
}

static std::vector<Transfer> unstriped_traffic(const Plan& plan) {
    if (!is_point_to_point(plan.workload)) return work_of(plan).network;
    std::vector<Transfer> traffic;
    const bool alternates = plan.load && plan.load->alternate;
    const Bytes each_way{divide_up(plan.size.count * plan.blocks, alternates ? 2 : 1)};
    for (const Edge pair : plan.pairs) {
        if (transport_of(plan).shares_memory && plan.shares_node(pair)) continue;
        traffic.push_back({pair, each_way, plan.size});
        if (alternates || plan.workload == Workload::pingpong)
            traffic.push_back({{pair.to, pair.from}, each_way, plan.size});
    }
    return traffic;
}

std::vector<Transfer> traffic_of(const Plan& plan) {
    std::vector<Transfer> traffic;
    const unsigned rails = plan.rails();
    for (const auto& [edge, bytes, message, unused] : unstriped_traffic(plan)) {
        // The rails take turns: by operation in a stream, by message in a collective. In moe the first
        // message is only a count.
        const Bytes unit = is_stream(plan.workload) ? Bytes{divide_up(bytes.count, rails)} : message;
        const std::uint64_t units = bytes.count / std::max(unit, 1_B).count;
        for (unsigned turn = 0; turn < rails; ++turn) {
            const Bytes part = unit * ((units + rails - 1 - turn) / rails) +
                               Bytes{turn == units % rails ? bytes.count - unit.count * units : 0};
            if (part != Bytes{} || turn == 0)
                traffic.push_back({edge, part, message,
                                   static_cast<unsigned>(qp_of(edge, turn + (plan.moe ? 1 : 0), rails))});
        }
    }
    return traffic;
}

std::vector<Qp> qps_of(Edge edge, const Settings& settings) {
    std::vector<Qp> qps;
    for (unsigned index = 0; index < settings.qps; ++index) qps.push_back({edge, index});
    return qps;
}

}  // namespace wiregap
