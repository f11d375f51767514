#include "sim/ranks.hpp"

#include <fmt/format.h>

#include "readers/read.hpp"
#include "workload/session.hpp"

namespace wiregap::sim {

Ranks::Ranks(World& world, const Request& request) : world_(world), request_(request) {
    for (const Node& node : world.nodes) {
        const auto first =
            static_cast<std::size_t>(std::ranges::find(world.nodes, node) - world.nodes.begin());
        kinds_.push_back(first < kinds_.size() ? kinds_[first] : probed_.size());
        if (kinds_.back() == probed_.size()) probed_.push_back(probe(world.design, node));
    }
}

Host Ranks::host(unsigned node, const std::string& transport) const {
    Host host = transport == world_.design.rdma() ? probed(node).on_rdma
                : transport == "tcp"              ? probed(node).on_tcp
                                                  : probed(node).on_memory;
    host.name = host.machine = fmt::format("node{}", node);
    if (request_.library) host.variables = world_.nodes[node].variables;
    return host;
}

// As under Slurm, each rank sees only its own GPU.
Answer Ranks::survey(unsigned rank, const Order& order) const {
    const unsigned local = world_.design.ranks_a_node(), node = rank / local;
    if (order.transport == "nccl") return {.version = "NCCL 2.27.7"};
    if (order.transport == world_.design.rdma() && !world_.nodes[node].has_verbs)
        return {.error = "no RDMA device was found"};
    if (order.transport != world_.design.rdma() && order.transport != "tcp" && order.transport != "shm" &&
        order.transport != no_transport)
        return {.error = "it is not simulated"};
    Answer answer{.host = host(node, order.transport),
                  .devices = request_.devices,
                  .memory = request_.memory,
                  .why_no_gpu = "there is no GPU",
                  .rank = {.device = "", .cpus = "0-127", .permitted_cpus = "0-127"}};
    answer.variables.insert(world_.nodes[node].variables.begin(), world_.nodes[node].variables.end());
    if (request_.wants_gpu() && !probed(node).gpus.empty()) answer.gpus = {probed(node).gpus[rank % local]};
    return answer;
}

// A plan is for the whole job, for one of its groups, or in a scan for two ranks in a row.
void Ranks::open(Orders& orders) {
    std::vector<Run>& runs = sessions_[orders[0].second.session] = {};
    for (auto& [rank, order] : orders) {
        if (!order.plan) continue;
        if (order.plan->disk) throw UsageError("disks are not simulated");
        if (order.plan_rank ? order.plan_rank == 0U : runs.empty())
            runs.push_back({std::move(*order.plan), order.group});
        if (order.plan_rank && order.group.empty()) runs.back().ranks.push_back(rank);
        while (!order.plan_rank && runs[0].ranks.size() < count())
            runs[0].ranks.push_back(static_cast<unsigned>(runs[0].ranks.size()));
    }
}

std::optional<std::string> Ranks::failure_of(const Run& run, unsigned plan_rank) const {
    const Plan& plan = run.plan;
    if (!takes_part(plan, plan_rank) || is_local(plan.workload) || plan.workload == Workload::sum)
        return std::nullopt;
    const End end = end_of(world_, run, plan_rank);
    const Node& node = world_.nodes[end.node];
    const bool is_rdma = plan.transport == world_.design.rdma() &&
                         (!plan.library || (run.ranks.size() > world_.design.ranks_a_node() &&
                                            !world_.design.nvlink.joins_nodes));
    const bool is_direct = is_rdma && end.gpu && !end.is_staged;
    const auto completion = [&](unsigned status, unsigned vendor_error) {
        return plan.library ? fmt::format(
                                  "ncclAllReduce: remote process exited or there was a network error: "
                                  "NET/IB: Got completion from peer 10.0.0.1<4711> with status={} opcode=0 "
                                  "len=0 vendor err {} (Recv)",
                                  status, vendor_error)
                            : fmt::format("a request on {} failed: error (status {}, vendor error {:#x})",
                                          plan.devices[plan_rank], status, vendor_error);
    };
    if (is_direct && !plan.library && !node.has_gpudirect) return "ibv_reg_mr: Bad address";
    if (plan.transport == "shm" && end.gpu && !plan.library && !plan.gpu->staged_in_node &&
        !world_.design.has_peer_access)
        return "cuIpcOpenMemHandle: peer access is not supported between these two devices";
    if (is_rdma && !node.nics[end.nic].is_reachable) return completion(12, 129);
    if (is_direct && node.failure == Failure::refused_access) return completion(4, 81);
    if (is_direct && node.failure == Failure::hang) return "no progress for 30 s";
    if (plan.library && node.failure == Failure::nccl_error)
        return "ncclCommInitRankConfig: unhandled cuda error: Cuda failure 802 'system not yet initialized'";
    return std::nullopt;
}

void Ranks::connect(std::vector<Run>& runs, const Order& order, Answers& answers) {
    for (const Run& run : runs)
        for (unsigned plan_rank = 0; plan_rank < run.ranks.size(); ++plan_rank) {
            const unsigned rank = run.ranks[plan_rank];
            if (world_.nodes[rank / world_.design.ranks_a_node()].failure == Failure::crash &&
                !order.may_fail)
                throw RunError(fmt::format("rank {} was lost: its connection closed", rank));
            answers[rank].error = failure_of(run, plan_rank);
            if (answers[rank].error && !order.may_fail)
                throw RunError(
                    fmt::format("rank {}, in {}: {}", rank, describe(run.plan), *answers[rank].error));
        }
    if (!runs[0].plan.library) return pace_native(world_, graph_, runs);

    const Seconds start{world_.between(5, 55)};
    if (start > timeout_of(order, request_))
        throw RunError("rank 0: no progress for " + text(timeout_of(order, request_)));
    clock_ += start;
    starting_ += start;
    for (Run& run : runs) {
        pace_nccl(world_, graph_, run);
        // Each start of NCCL is a little faster or slower than the last.
        const double luck = world_.between(1, 1.015);
        for (Run::Pace& pace : run.paces) pace.seconds *= luck;
    }
}

void Ranks::run(const Run& run, Answers& answers) {
    const auto noise = [&] { return 1 + std::abs(std::normal_distribution(0.0, 0.008)(world_.random)); };
    const double of_all = noise();
    for (unsigned plan_rank = 0; plan_rank < run.ranks.size(); ++plan_rank) {
        const auto answer = answers.find(run.ranks[plan_rank]);
        if (answer == answers.end() || run.paces[plan_rank].seconds == 0) continue;
        const bool is_together = is_collective(run.plan.workload);
        const std::uint64_t operations = operations_[answer->first];
        const Seconds each{run.paces[plan_rank].seconds * (is_together ? of_all : noise())};
        answer->second.start = clock_;
        answer->second.end =
            clock_ + each * real(operations) + Seconds{is_stream(run.plan.workload) ? 4e-6 : 0};
        answer->second.cpu_load = run.plan.settings.completion == Completion::poll ? 1 : 0.1;
        if (!is_together)
            answer->second.timings.seconds.add(std::max(each.count(), 4e-6) /
                                               (run.plan.workload == Workload::pingpong ? 2 : 1));
        for (std::uint64_t i = 0; is_together && i < std::min<std::uint64_t>(operations, 2); ++i) {
            answer->second.operation_times.push_back(each);
            answer->second.entries.push_back(each * real(i));
        }
    }
}

Counters Ranks::counters_of(const Run& run, unsigned plan_rank) const {
    if (run.plan.transport != "verbs") return {};
    const End end = end_of(world_, run, plan_rank);
    const NicPart& nic = world_.nodes[end.node].nics[end.nic];
    const Run::Pace& pace = run.paces[plan_rank];
    const double operations = real(operations_.at(run.ranks[plan_rank]));
    const double seconds =
        operations *
        (pace.seconds != 0 ? pace.seconds : std::ranges::max(run.paces, {}, &Run::Pace::seconds).seconds);
    const auto count = [](double value) { return static_cast<std::uint64_t>(value); };

    // Each damaged or lost packet holds its flow up for a few hundred microseconds.
    const double damaged = seconds * (1 - nic.after_errors) / 200e-6,
                 lost = seconds * (1 - nic.after_loss) / 200e-6;
    const double paused = seconds * std::max(pace.paused, run.plan.library ? 1 - nic.after_pauses : 0);
    Counters counters{
        {"packet_seq_err", count(damaged + lost)}, {"out_of_sequence", 0}, {"local_ack_timeout_err", 0}};
    if (world_.design.fabric.is_ethernet) {
        counters.insert(
            {{"rx_crc_errors_phy", count(damaged)}, {"paused_microseconds", count(paused * 1e6)}});
    } else {
        counters.insert(
            {{"symbol_error", count(damaged)}, {"port_xmit_wait", count(paused * nic.gigabits * 1e9 / 64)}});
    }
    return counters;
}

void Ranks::check(Run& run, Answers& answers) const {
    const Plan& plan = run.plan;
    for (unsigned plan_rank = 0; plan_rank < run.ranks.size(); ++plan_rank) {
        const auto found = answers.find(run.ranks[plan_rank]);
        if (found == answers.end() || !takes_part(plan, plan_rank)) continue;
        Answer& answer = found->second;
        answer.port_counters = {counters_of(run, plan_rank)};
        answer.cpu_load = 0.02;
        if (world_.nodes[found->first / world_.design.ranks_a_node()].failure == Failure::bit_flip &&
            plan.size > 64_KiB)
            answer.wrong_data = "byte 4711 is 0x10 where 0x00 was sent";
        if (plan.library || !plan.gpu_of(plan_rank) || is_local(plan.workload) ||
            plan.workload == Workload::sum)
            continue;
        answer.paths = {plan.transport == "shm"
                            ? (plan.gpu->staged_in_node ? DataPath::staged_in_node : DataPath::peer)
                        : plan.gpu->path == GpuPath::staged ? DataPath::staged
                                                            : DataPath::peermem};
    }
}

std::vector<Answer> Ranks::ask(Orders orders) {
    if (orders.empty()) return {};
    const Order& first = orders[0].second;
    const Seconds heard = clock_ += Seconds{200e-6 + 4e-6 * real(orders.size())};
    Answers answers;
    for (const auto& [rank, order] : orders) {
        const bool wants_gpu = order.kind == OrderKind::wake_gpu && order.gpu;
        Answer& answer = answers[rank] = order.kind == OrderKind::survey ? survey(rank, order) : Answer{};
        if (wants_gpu)
            answer.gpus = {
                probed(rank / world_.design.ranks_a_node()).gpus.at(rank % world_.design.ranks_a_node())};
        if (order.kind == OrderKind::prepare) operations_[rank] = order.operations;
    }

    if (first.kind == OrderKind::open) open(orders);
    if (first.kind == OrderKind::connect) connect(sessions_.at(first.session), first, answers);
    if (first.kind == OrderKind::run)
        for (const Run& one : sessions_.at(first.session)) run(one, answers);
    if (first.kind == OrderKind::check) {
        std::string printed;
        for (Run& one : sessions_.at(first.session)) {
            check(one, answers);
            printed += std::exchange(one.log, "");
        }
        if (!printed.empty()) {
            Log log = read_log(printed);
            std::tie(answers.begin()->second.nccl, answers.begin()->second.signs) =
                std::tie(log.nccl, log.signs);
        }
    }

    std::vector<Answer> all;
    all.reserve(orders.size());
    for (const auto& [rank, order] : orders) {
        Answer& answer = all.emplace_back(std::move(answers[rank]));
        answer.heard = heard;
        answer.took = answer.end - answer.start;
        clock_ = std::max(clock_, answer.end);
    }
    return all;
}

}  // namespace wiregap::sim
