// Pairs never fill a switch's buffers. Several senders to one receiver do, and show whether flow control and
// congestion control keep its port full. The traffic is a gather whose ranks all send straight to the root.
#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "evidence/loss.hpp"
#include "job/repeats.hpp"
#include "plan/planner.hpp"
#include "scan/findings/findings.hpp"
#include "scan/tester.hpp"
#include "workload/session.hpp"

namespace wiregap {
namespace {

constexpr std::size_t most_senders = 8;
constexpr Seconds incast_sample{0.1};

// Sound ports of other ranks: on other hosts, and on the receiver's rail as far as there are any.
std::vector<unsigned> senders_to(unsigned receiver, const Record& record, const Reach& reach) {
    const Scan& scan = record.scan.value();
    const Partners partners(record.cluster, scan);
    std::set<unsigned> ranks{scan.ports[receiver].rank};
    std::vector<unsigned> senders;
    const auto is_fit = [&](Side side) {
        const unsigned rank = scan.ports[side.port].rank;
        return reach.works(side) && !ranks.contains(rank) &&
               std::ranges::count(scan.exclude, record.cluster.host_of(rank).name) == 0;
    };
    while (senders.size() < most_senders) {
        const auto sender = partners.choose({receiver, false}, senders.size(),
                                            reach.rails_apart || senders.size() >= 2, is_fit);
        if (!sender) break;
        senders.push_back(*sender);
        ranks.insert(scan.ports[*sender].rank);
    }
    return senders;
}

Plan gather_plan(const Request& request, const Cluster& cluster, ByteRate usual) {
    Request gather = as_placed(request_on_the_path_of(request, {}), cluster);
    gather.workload = Workload::gather;
    gather.algorithm = Algorithm::pairwise;
    gather.in_place = true;
    gather.shared_memory = false;
    gather.transport = cluster.library.value_or(cluster.transport);
    gather.pin = request.pin.value_or(Pin::all);
    std::tie(gather.qps, gather.mtu, gather.completion, gather.qp_timeout) =
        std::tie(request.qps, request.mtu, request.completion, request.qp_timeout);
    const Bytes block = std::clamp(
        Bytes{std::bit_floor((usual * incast_sample).count / cluster.ranks.size())}, 64_KiB, 16_MiB);
    return plan_for(gather, cluster, cluster.devices(), block * cluster.ranks.size(), {.rate = usual});
}

void measure_incast(Incast& incast, Runner& runner, const Plan& plan, ByteRate usual) {
    const Cluster& cluster = runner.cluster();
    incast.failure = runner.try_out(plan, std::max(4 * reach_timeout, 8 * (plan.size / usual))).failure;
    if (incast.failure) return;
    Measurement m{.plan = plan};
    const auto operations = static_cast<std::uint64_t>(incast_sample / (plan.size / usual)) + 1;
    for (unsigned sample = 0; sample < samples_of_a_test; ++sample) m.add(runner.repeat(plan, operations));

    const double from_others = real(incast.senders.size()) / plan.ranks();
    incast.rate = ByteRate{std::ranges::max(m.rates())} * from_others;
    if (const auto ceiling = ceiling_of(cluster, plan, traffic_of(plan)))
        incast.ceiling = *ceiling * from_others;
    incast.time = m.total().wall;
    if (const auto loss = loss_in(m, cluster))
        std::tie(incast.lost, incast.marked) = std::tie(loss->lost, loss->throttled);
    for (const PortCounters& port : m.counters)
        incast.paused = std::max(incast.paused, pause_in(cluster, port));
}

}  // namespace

void run_incasts(const ScanRanks& job, const Request& request, Record& record, Clock::time_point began,
                 const Observer& observer) {
    Scan& scan = record.scan.value();
    const Reach reach = reach_of(record.cluster, scan);
    std::vector<unsigned> receivers;
    for (unsigned port = 0; port < scan.ports.size() && scan.usual; ++port)
        if (reach.works({port, false})) receivers.push_back(port);
    // If time runs out, those that were measured should lie all over the cluster.
    std::ranges::sort(receivers, {}, [](unsigned port) { return draw(1, port); });
    Seconds last{};
    for (const unsigned receiver : receivers) {
        const Seconds start = job.now() - began;
        if (!scan.incasts.empty() && start + last > request.budget) {
            record.notes.push_back(fmt::format("The budget allowed an incast into {} of {} ports.",
                                               scan.incasts.size(), receivers.size()));
            break;
        }
        Incast incast{receiver, senders_to(receiver, record, reach)};
        if (incast.senders.size() < 2) continue;
        observer.progress(fmt::format("Incast {} of {}", scan.incasts.size() + 1, receivers.size()));
        std::vector<unsigned> ports{receiver}, ranks;
        ports.insert(ports.end(), incast.senders.begin(), incast.senders.end());
        for (const unsigned port : ports) ranks.push_back(scan.ports[port].rank);
        const Cluster cluster = cluster_of_ports(record.cluster, scan, ports);
        const ByteRate usual = scan.usual.value();
        try {
            Coordinator coordinator(among(job, ranks), cluster, began, false, job.now);
            measure_incast(incast, coordinator, gather_plan(request, cluster, usual), usual);
            coordinator.close_all();
        } catch (const RunError& error) {
            incast = {receiver, incast.senders};
            incast.failure = error.what();
            incast.wrong_data = dynamic_cast<const WrongData*>(&error) != nullptr;
            among(job, ranks)(to_all({.kind = OrderKind::close}));
        }
        scan.incasts.push_back(std::move(incast));
        last = job.now() - began - start;
    }
    if (scan.incasts.empty())
        record.notes.emplace_back("An incast needs two sound ports to send to a third, so none was run.");
    conclude(record, reach, speeds_of(record.cluster, scan, reach));
}

}  // namespace wiregap
