#include "experiment/nccl_experiments.hpp"

#include "analysis/analyse.hpp"
#include "causes/all.hpp"
#include "evidence/measurements.hpp"
#include "expect/nccl.hpp"
#include "experiment/choices.hpp"
#include "job/repeats.hpp"
#include "model/collectives.hpp"
#include "model/thresholds.hpp"
#include "plan/pinning.hpp"
#include "plan/planner.hpp"
#include "plan/refusals.hpp"

namespace wiregap {
namespace {

using Variables = std::map<std::string, std::string>;

// Long enough for NCCL's fixed costs to vanish on a thousand GPUs, and short enough to be repeated.
constexpr Seconds large_operation{0.1};
constexpr Bytes largest_buffer = 8192_MiB;

// What its manual offers for a machine of this kind, the likeliest to help first.
std::vector<Variables> settings_to_try(const Machine& machine, Workload workload, const Cluster& cluster) {
    std::vector<Variables> all;
    if (machine.crosses_the_network() && transport_of(cluster).is_rdma) {
        if (is_roce(cluster.port(0, cluster.ranks[0].device).port->framing))
            all.push_back({{"NCCL_IB_QPS_PER_CONNECTION", "4"}});
        if (machine.stages && !cluster.why_staged) all.push_back({{"NCCL_NET_GDR_LEVEL", "SYS"}});
    }
    if (!machine.nvlinks && machine.gpus > 1 && !cluster.why_staged_in_node) {
        if (!avoids_cpu(machine.farthest)) all.push_back({{"NCCL_P2P_LEVEL", "SYS"}});
        all.push_back({{"NCCL_P2P_DISABLE", "1"}});
    }
    if (workload == Workload::allreduce) {
        all.push_back({{"NCCL_ALGO", "Ring"}});
        if (machine.has_nvls())
            all.push_back({{"NCCL_ALGO", machine.crosses_the_network() ? "NVLSTree" : "NVLS"}});
        if (machine.nodes > 1) all.push_back({{"NCCL_ALGO", "Tree"}});
    }
    return all;
}

class NcclExperiments {
public:
    NcclExperiments(const Request& request, Runner& runner, Record& record, const Observer& observer)
        : request_(request),
          runner_(runner),
          cluster_(runner.cluster()),
          record_(record),
          series_(request, runner, record, observer),
          machine_(machine_for(cluster_, plan(request, default_size(request.workload)))) {
        best_.workload = request.workload;
        std::tie(best_.traffic_class, best_.service_level) =
            std::tie(request.traffic_class, request.service_level);
        take_meaning(best_, request, cluster_, default_size(request.workload));
        if (request.pin == Pin::all || poor_binding(plan(request, default_size(request.workload)), cluster_))
            best_.pin = Pin::all;
    }

    void run() {
        const Bytes given = request_.sizes.empty() ? Bytes{} : request_.sizes.front();
        if (given != Bytes{}) check_memory(plan(request_, given), cluster_);
        std::vector<Rung> rungs = test_groups();
        const Plan tuned = plan(best_, std::max(large_size(best_, {}, machine_), given));
        rungs.push_back({RungKind::tuned, tuned});
        add_choices(rungs, best_, request_, cluster_, given == Bytes{} ? tuned.size : given, {},
                    record_.notes);
        Experiments& experiments = record_.experiments.emplace(Experiments{rungs});
        experiments.budget_needed = Seconds{std::ceil(request_.budget.count() / 5) * 10};

        const Seconds time =
            std::min(std::max(4 * series_.unit(), threshold::least_traffic), series_.left() * 0.7);
        const Measurement whole = series_.measure(tuned, "the workload, tuned", time);
        experiments.rounds = static_cast<unsigned>(whole.samples.size());
        for (const Rung& rung : rungs)
            if (rung.kind > RungKind::tuned)
                series_.measure(rung.plan, fmt::format("the workload's own {}", name(rung.kind)),
                                series_.unit());

        if (machine_.crosses_the_network() && machine_.nics != 0 && transport_of(cluster_).is_rdma)
            test_rails(request_, machine_, series_, experiments);
        try_without_variables(whole);
        const bool tries_all = may_be_tuned(whole);
        for (const Variables& variables : settings_to_try(machine_, tuned.workload, cluster_)) {
            // Flows that collide can cost more than counts, and still leave the rate within its range.
            if (!tries_all && (machine_.nodes <= 2 || !variables.contains("NCCL_IB_QPS_PER_CONNECTION")))
                continue;
            const auto is_set = [&](const Host& host) {
                return std::ranges::includes(host.variables, variables);
            };
            if (!std::ranges::all_of(cluster_.hosts, is_set)) try_variant(tuned, variables);
        }
    }

private:
    Plan plan(const Request& request, Bytes size, std::vector<unsigned> groups = {}) const {
        Plan made = plan_for(request, cluster_, cluster_.devices(), size);
        made.groups = std::move(groups);
        return made;
    }

    // A sick machine may be a thousand times slower than it should be, so this starts small.
    Bytes large_size(const Request& request, const std::vector<unsigned>& groups, const Machine& machine) {
        Bytes most = largest_buffer;
        for (unsigned rank = 0; rank < cluster_.ranks.size(); ++rank)
            if (const Bytes free = cluster_.gpu(rank, cluster_.ranks[rank].gpu.value()).free_memory;
                free != Bytes{})
                most = std::min(most, free / 4);
        const auto within = [&](Bytes size) {
            return std::max(Bytes{std::bit_floor(std::min(size, most).count)}, 64_KiB);
        };

        const auto expected = expect_of_nccl(machine, request.workload, most);
        for (Bytes size = within(expected ? expected->low * (large_operation / 50) : 256_KiB);;
             size = within(size * 16)) {
            const Plan pilot = plan(request, size, groups);
            runner_.repeat(pilot, 1);
            const ByteRate rate = runner_.repeat(pilot, 1).sample.rate();
            runner_.close_all();
            if (size / rate > large_operation / 128 || within(size * 16) == size)
                return within(rate * std::min(large_operation, series_.unit() / 8));
        }
    }

    // Where every node or pair of nodes runs at once, one that is slow stands out among its fellows.
    std::vector<Rung> test_groups() {
        std::vector<Rung> rungs;
        const std::vector<std::vector<unsigned>> nodes = nodes_for_nccl(cluster_);
        const auto test = [&](RungKind kind, const char* role, Request request, unsigned nodes_in_a_group) {
            std::vector<unsigned> groups(cluster_.ranks.size());
            for (unsigned node = 0; node < nodes.size(); ++node)
                for (const unsigned rank : nodes[node])
                    groups[rank] = std::min(node / nodes_in_a_group, machine_.nodes / nodes_in_a_group - 1);
            request.root.reset();
            rungs.push_back(
                {kind,
                 plan(request, large_size(request, groups, machine_.with_nodes(nodes_in_a_group)), groups)});
            series_.measure(rungs.back().plan, role, series_.unit());
        };
        if (machine_.nodes > 1 && machine_.gpus > 1) test(RungKind::each_node, "each node alone", best_, 1);
        // An all-gather is always a ring, which hides no slow link as a tree can.
        Request ring = best_;
        ring.workload = Workload::allgather;
        ring.reduction.reset();
        if (machine_.nodes >= 4) test(RungKind::node_pairs, "pairs of nodes", ring, 2);
        return rungs;
    }

    // A path that the job avoids may be avoided because it damages data.
    std::optional<Measurement> try_variant(Plan plan, Variables variables) {
        plan.variables = std::move(variables);
        const std::string role = "with " + describe_variables(plan);
        try {
            return series_.try_rung({RungKind::variant, plan}, role, series_.unit());
        } catch (const WrongData& error) {
            record_.notes.push_back(fmt::format("Do not run {}: {}.", role, error.what()));
            runner_.close_all();
            return std::nullopt;
        }
    }

    void try_without_variables(const Measurement& whole) {
        Variables none;
        for (const Host& host : cluster_.hosts)
            for (const auto& [variable, value] : host.variables) none[variable] = "";
        const auto bare = none.empty() ? std::nullopt : try_variant(whole.plan, none);
        if (!bare || none.size() == 1 || !is_surely_faster(&*bare, whole)) return;
        for (const auto& unset : none)
            if (const auto one = try_variant(whole.plan, {unset});
                one && bare->rate() / one->rate() < threshold::like_the_best)
                return;
    }

    // Each setting costs another start of NCCL, so they are tried only where one could help.
    bool may_be_tuned(const Measurement& whole) const {
        Record so_far = record_;
        analyse(so_far);
        if (std::ranges::any_of(so_far.findings, &Finding::is_dead_part)) return false;
        const Diagnosis& diagnosis = so_far.diagnosis.value();
        if (std::ranges::any_of(diagnosis.steps, [](const Step& step) {
                return step.parts != 0 && step.factor > counting_factor &&
                       step.cause != causes::slow_node_or_link.id;
            }))
            return true;
        const auto expected = expect_of_nccl(machine_, whole.plan.workload, whole.plan.size);
        return !machine_.nvlinks && expected && expected->high / whole.rate() > threshold::large_loss;
    }

    const Request& request_;
    Runner& runner_;
    const Cluster& cluster_;
    Record& record_;
    Series series_;
    Machine machine_;
    Request best_;
};

}  // namespace

void diagnose_nccl(const Request& request, Runner& runner, Record& record, const Observer& observer) {
    NcclExperiments(as_placed(request, runner.cluster()), runner, record, observer).run();
    analyse(record);
}

}  // namespace wiregap
