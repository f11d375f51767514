#include "diagnosis/ladder.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "diagnosis/edge.hpp"
#include "diagnosis/gpu_steps.hpp"
#include "diagnosis/loss.hpp"
#include "diagnosis/moe_steps.hpp"
#include "diagnosis/rules/hardware.hpp"
#include "diagnosis/spread.hpp"
#include "expect/formulas.hpp"
#include "workload/session.hpp"

namespace wiregap {
namespace {

class Ladder {
public:
    Ladder(const Record& record, const Experiments& experiments)
        : record_(record),
          cluster_(record.cluster),
          experiments_(experiments),
          edges_(experiments.together.pairs),
          per_edge_(1 / real(edges_.size())),
          rated_(path_of(cluster_, experiments.edge.devices, experiments.edge.pairs.front())
                     .rating.has_value()) {}

    Diagnosis build() {
        diagnosis_.plan = experiments_.workload();
        const bool at_tuned = is_in_times(experiments_.tuned.workload)
                                  ? start_tuned()
                                  : to_edge() && to_slowest_nic() && to_all_edges() && to_given_ports() &&
                                        to_all_rails() && to_gpu_memory() && to_all_to_all() &&
                                        to_tuned_workload();
        if (at_tuned && to_own_choices()) diagnosis_.achieved = descent_.rate();
        return std::move(diagnosis_);
    }

private:
    const Measurement* find(const Plan& plan) const { return find_measurement(record_, plan); }

    bool measure(Step step, const Plan& plan, double scale = 1) {
        const Measurement* measurement = find(plan);
        if (measurement != nullptr) descent_.measure(std::move(step), *measurement, scale);
        return measurement != nullptr;
    }

    // With no rating there is nothing to hold the machine to, so what its CPUs and memory cost is nobody's
    // fault.
    Step unless_unrated(Step step) const {
        if (rated_) return step;
        return {Layer::accounting, "unrated-path", std::move(step.label), std::move(step.evidence)};
    }

    std::optional<Step> blame_loss(const Plan& plan, const std::string& label) const {
        const Measurement* measurement = find(plan);
        const auto loss = measurement != nullptr ? loss_in(*measurement, cluster_) : std::nullopt;
        // Flows that meet are throttled by design, so only lost packets count here.
        if (!loss || !loss->drops_packets() || !is_rdma(cluster_.port(0, plan.devices[0]).port->framing))
            return std::nullopt;
        return Step{Layer::setup, "roce-loss-or-congestion", label + ", with loss",
                    fmt::format("With {}, the ports counted {}", label, loss->describe()), loss_remedy};
    }

    bool start_tuned() {
        const Measurement* tuned = find(experiments_.tuned);
        if (tuned != nullptr)
            descent_.start(tuned->plan.pairs.empty() ? "a barrier, tuned" : "half a round trip, tuned",
                           tuned->rate(), tuned);
        return tuned != nullptr;
    }

    bool to_edge() {
        const Measurement* edge = find(experiments_.edge);
        if (edge != nullptr) descend_to_edge(descent_, record_, experiments_, *edge, diagnosis_.cleared);
        return edge != nullptr;
    }

    bool to_slowest_nic() {
        if (!experiments_.slower) return true;
        const Plan& plan = *experiments_.slower;
        const Step step = slowest_nic_step(cluster_, plan, experiments_.edge.pairs[0]);
        return measure(blame_loss(plan, step.label).value_or(step), plan);
    }

    // That pass the busiest rank's port in the tuned collective.
    double buffers() const { return busiest_rank(experiments_.work.network) / experiments_.tuned.size; }

    struct Witness {
        const Measurement* measurement;
        double scale;  // to the rate of one edge

        ByteRate rate() const { return measurement->rate() * scale; }
    };

    // Edges can do at least what the tuned collective gets from them, even if the raw traffic got less.
    Witness witness_for(const Plan& raw) const {
        const Witness own{find(raw), per_edge_};
        // Host memory may be behind a link that GPUDirect does not cross.
        const bool is_last = raw == experiments_.striped.value_or(experiments_.given);
        if (experiments_.on_gpus && own.measurement != nullptr && is_last) {
            const Witness gpus{find(*experiments_.on_gpus), per_edge_};
            return gpus.measurement != nullptr && gpus.rate() > own.rate() ? gpus : own;
        }
        const bool loads_every_edge =
            is_collective(experiments_.tuned.workload) && !has_root(experiments_.tuned.workload);
        if (own.measurement == nullptr || !loads_every_edge || !is_last) return own;
        return or_the_tuned(own);
    }

    Witness or_the_tuned(Witness own) const {
        const Witness collective{find(experiments_.tuned), buffers()};
        return collective.measurement != nullptr && collective.rate() > own.rate() ? collective : own;
    }

    // Where ranks outnumber ports, sharing is by design, unless a port was left out for having lost speed.
    void allow_for_sharing(ByteRate each) {
        const std::vector<std::string>& devices = experiments_.together.devices;
        const auto port = most_shared_port(cluster_, devices, edges_);
        if (!port || port->transfers.size() == 1 || each >= descent_.rate()) return;
        const std::size_t sharers = port->transfers.size();
        const std::string device = cluster_.describe(port->rank, port->device);
        Step step{Layer::accounting,
                  "too-few-nics",
                  fmt::format("{} edges on a port", sharers),
                  fmt::format("{} edges use {}, and no idle port relieves it.", sharers, device),
                  "",
                  ranks_on(*port, cluster_, devices)};
        step.fixed_command = find(experiments_.together)->command;
        if (const auto slow = degraded_port(cluster_, devices, *port)) {
            step.layer = Layer::setup;
            step.cause = "link-rate-low";
            step.evidence =
                fmt::format("{} edges use {}, because {} is the same model but runs at {}, and was left out.",
                            sharers, device, device_name(*slow), text(slow->port->rate.value_or(BitRate{})));
            step.remedy = "Check that port's cable and its switch port's speed.";
        }
        if (const auto uneven = experiments_.tuned.moe ? uneven_nodes(cluster_, devices) : std::nullopt;
            uneven && step.layer == Layer::accounting)
            step = {Layer::setup,
                    "mixed-or-mismatched-nics",
                    step.label,
                    *uneven + ", so " + step.evidence,
                    "Bring up, or select, as many fabric ports on every node.",
                    step.ranks,
                    {},
                    step.fixed_command};
        descent_.derive(std::move(step), std::max(each, descent_.rate() / real(sharers)));
    }

    // A full slot, or else loss. `each` is an edge's rate.
    std::optional<Step> by_evidence(const Plan& raw, ByteRate each, const std::string& label) const {
        const auto pcie = busiest_pcie_link(cluster_, raw, traffic_of(raw));
        if (pcie && fills_pcie(pcie->link, pcie_payload_rate(pcie->link) * (pcie->time / (raw.size / each))))
            return unless_unrated(saturated_pcie(pcie->link, {}));
        return blame_loss(raw, label);
    }

    bool to_all_edges() {
        const Plan& plan = experiments_.together;
        const Witness witness = witness_for(plan);
        if (witness.measurement == nullptr) return false;
        const ByteRate each = witness.rate();
        allow_for_sharing(each);

        const std::string label = "all edges at once";
        const Step step = unless_unrated(
            {Layer::setup, "shared-bottleneck", label,
             "Each edge moves this much when all run at once, where they may share a slot, an uplink or a "
             "core",
             edges_.size() == 2
                 ? "Find what the two edges share: a slot, an uplink, or a link that is half duplex."
                 : "Find what the edges share: run two at a time with --pairs, and see which slow each "
                   "other."});
        const std::size_t steps = diagnosis_.steps.size();
        descent_.measure(by_evidence(plan, each, label).value_or(step), *witness.measurement, witness.scale);
        if (diagnosis_.steps.size() > steps)
            allow_for_late_starts(diagnosis_.steps.back(), *witness.measurement);
        return true;
    }

    // Ranks that wait for a core lose a fixed time in every repeat, which is no bottleneck.
    void allow_for_late_starts(Step& step, const Measurement& all) const {
        const Seconds repeat = all.total().wall / real(all.samples.size());
        if (step.interval) step.interval->low *= std::max(1 - experiments_.start_cost / repeat, 0.5);
    }

    bool to_given_ports() {
        const Plan& plan = experiments_.given;
        const auto port = most_shared_port(cluster_, plan.devices, edges_);
        if (!port || plan == experiments_.together) return true;
        const Witness witness = witness_for(plan);
        if (witness.measurement == nullptr) return false;
        const std::vector<unsigned> ranks = ranks_on(*port, cluster_, plan.devices);
        descent_.measure(
            {Layer::setup, "ranks-share-one-nic", "ranks share ports",
             fmt::format("Ranks {} share {} while other ports have fewer or none, which slows each edge",
                         fmt::join(ranks, ", "), cluster_.describe(port->rank, port->device)),
             spread_remedy(experiments_.together.devices) +
                 (experiments_.tuned.moe
                      ? " For DeepEP, give each process an NVSHMEM_HCA_LIST that names only its own."
                      : ""),
             ranks},
            *witness.measurement, witness.scale);
        return true;
    }

    bool to_all_rails() {
        if (!experiments_.striped) return true;
        const Plan& plan = *experiments_.striped;
        const Witness witness = witness_for(plan);
        if (witness.measurement == nullptr) return false;
        const auto busiest = [&](const Plan& raw) {
            Bytes most = 1_B;
            for (const PortUse& port : port_uses(cluster_, raw, traffic_of(raw)))
                most = std::max({most, port.sent, port.received});
            return most;
        };
        const std::string label = fmt::format("{} rails", plan.rails());
        descent_.derive(
            {Layer::accounting, "parallel-rails", label, "Striping takes this much off the busiest port."},
            descent_.rate() * (busiest(experiments_.given) / busiest(plan)));
        const auto unlike = unlike_ports(cluster_, plan);
        const Step step = unlike
                              ? Step{Layer::setup, "mixed-or-mismatched-nics", "all rails at once",
                                     *unlike + ", and the stripes wait for the slowest",
                                     "Stripe over ports of one kind and rate."}
                              : unless_unrated({Layer::unexplained, "unexplained", "all rails at once",
                                                "Striped, each edge moves this much",
                                                "Run each rail alone, with --device and without --rails."});
        descent_.measure(by_evidence(plan, witness.rate(), "all rails at once").value_or(step),
                         *witness.measurement, witness.scale);
        return true;
    }

    // It crosses rails, which moe's normal mode does not, so it counts only as far as moe is slow too.
    bool to_all_to_all() {
        if (!experiments_.plain) return true;
        const Plan& plan = *experiments_.plain;
        if (find(plan) == nullptr) return false;
        // A core that cannot keep up is no fault of the fabric's, and has a rung of its own below.
        const Measurement* copies = experiments_.copies ? find(*experiments_.copies) : nullptr;
        if (copies != nullptr &&
            copied(*copies) / copies->rate() > busiest_rank(experiments_.work.network) / descent_.rate())
            return true;
        const Witness witness = or_the_tuned({find(plan), busiest_rank(work_of(plan).network) / plan.size});
        const Step step = unless_unrated(all_to_all_step(*find(plan)));
        descent_.measure(blame_loss(plan, "plain all-to-all").value_or(step), *witness.measurement,
                         witness.scale);
        return true;
    }

    bool to_gpu_memory() {
        const Measurement* on_gpus = experiments_.on_gpus ? find(*experiments_.on_gpus) : nullptr;
        if (on_gpus != nullptr) descent_.measure(gpu_memory_step(cluster_, *on_gpus), *on_gpus, per_edge_);
        return on_gpus != nullptr || !experiments_.on_gpus;
    }

    bool to_tuned_workload() {
        const Plan& plan = experiments_.tuned;
        if (is_point_to_point(plan.workload)) {
            descent_.derive(
                {Layer::accounting, "parallel-pairs",
                 fmt::format("{} {}", edges_.size(), is_bidirectional(plan) ? "directions" : "pairs"),
                 "The workload's rate is that of all its pairs together."},
                descent_.rate() / per_edge_);
            return true;
        }
        descent_.derive(bytes_step(plan), descent_.rate() / buffers());
        if (!to_own_cores()) return false;
        if (plan.gpu)
            return find(plan) != nullptr &&
                   measure(gpu_collective_step(record_, *find(plan), descent_.rate()), plan);

        if (plan.moe)
            return find(plan) != nullptr && measure(blame_loss(plan, "the routed tokens")
                                                        .value_or(unless_unrated(routed_step(*find(plan)))),
                                                    plan);

        const std::string label = fmt::format("tuned {}", name(plan.algorithm));
        const Step step = unless_unrated(
            {Layer::unexplained,
             "unexplained",
             fmt::format("{}, {}", label, text(plan.size)),
             "The best algorithm at a large size, beside what its edges and sums allow",
             "Run it with another --chunk and --depth, and see whether a rank's core is fully busy.",
             {},
             {},
             find(plan) != nullptr ? find(plan)->command : ""});
        return measure(blame_loss(plan, "the " + label).value_or(step), plan);
    }

    // By all ranks in one operation. A byte of `copies` is copied twice, and a token that is only packed
    // once.
    Bytes copied(const Measurement& copies) const {
        const Work& work = experiments_.work;
        const auto& moe = experiments_.tuned.moe;
        const Bytes packed =
            moe ? busiest_rank(work.network) + Bytes{moe->row_bytes()} * moe->tokens : Bytes{};
        return (busiest_rank(work.memory) + packed / 2) * copies.plan.pairs.size();
    }

    // One thread sums and copies, so those times add up. They are a rung only if they are longer than the
    // link's.
    bool to_own_cores() {
        const Plan& plan = experiments_.tuned;
        const Measurement* sums = experiments_.sums ? find(*experiments_.sums) : nullptr;
        const Measurement* copies = experiments_.copies ? find(*experiments_.copies) : nullptr;
        if ((experiments_.sums && sums == nullptr) || (experiments_.copies && copies == nullptr))
            return false;
        Seconds time{};
        const auto limit = [&](Step step, const Measurement& measurement, Bytes bytes) {
            time += bytes / measurement.rate();
            if (plan.size / time < descent_.rate())
                descent_.measure(std::move(step), measurement, plan.size / time / measurement.rate());
        };
        if (sums != nullptr)
            limit(
                {Layer::accounting, "sum-rate", "the sums", "A core cannot add as fast as the link delivers"},
                *sums, experiments_.work.summed);
        if (copies != nullptr)
            limit({Layer::accounting, "copy-rate", "inside the nodes",
                   "A core cannot also copy to its neighbour as fast as the link delivers"},
                  *copies, copied(*copies));
        return true;
    }

    bool to_own_choices() {
        return std::ranges::all_of(experiments_.changes, [&](const Change& change) {
            recount(descent_, change);
            return measure(explained(change), change.plan);
        });
    }

    // What a library loses on another path than the native one is no overhead of its own.
    Step explained(const Change& change) const {
        Step step = change.step;
        const Measurement* measurement = find(change.plan);
        if (step.layer != Layer::library || measurement == nullptr || !measurement->route) return step;
        if (cluster_.library_strays || measurement->route->strays)
            return {Layer::accounting, "unlike-baseline", step.label + ", another path",
                    fmt::format("{} takes another path, {}", step.label, measurement->route->summary)};
        return measurement->route->emulated && cluster_.transport != "tcp"
                   ? software_emulation(*measurement->route)
                   : step;
    }

    const Record& record_;
    const Cluster& cluster_;
    const Experiments& experiments_;
    const std::vector<Edge>& edges_;
    double per_edge_;
    bool rated_;
    Diagnosis diagnosis_;
    Descent descent_{diagnosis_};
};

}  // namespace

Diagnosis build_ladder(const Record& record, const Experiments& experiments) {
    return Ladder(record, experiments).build();
}

}  // namespace wiregap
