#include "diagnosis/ladder.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "ceiling/formulas.hpp"
#include "diagnosis/edge.hpp"
#include "diagnosis/loss.hpp"
#include "diagnosis/rules/hardware.hpp"
#include "diagnosis/spread.hpp"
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
        if (to_edge() && to_all_edges() && to_given_ports() && to_tuned_workload() && to_own_choices())
            diagnosis_.achieved = descent_.rate();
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
        const auto loss = measurement != nullptr ? loss_in(*measurement) : std::nullopt;
        if (!loss || !loss->is_significant() || !is_rdma(cluster_.port(0, plan.devices[0]).port->framing))
            return std::nullopt;
        return Step{Layer::setup, "roce-loss-or-congestion", label + ", with loss",
                    fmt::format("With {}, the ports counted {}", label, loss->describe()), loss_remedy};
    }

    bool to_edge() {
        const Measurement* edge = find(experiments_.edge);
        if (edge != nullptr) descend_to_edge(descent_, record_, experiments_, *edge, diagnosis_.cleared);
        return edge != nullptr;
    }

    bool to_all_edges() {
        const Plan& plan = experiments_.together;
        const Measurement* together = find(plan);
        if (together == nullptr) return false;
        const ByteRate each = together->rate() * per_edge_;
        if (const auto port = most_shared_port(cluster_, plan.devices, edges_);
            port && port->transfers.size() > 1 && each < descent_.rate()) {
            const std::size_t sharers = port->transfers.size();
            descent_.derive({Layer::accounting, "too-few-nics", fmt::format("{} edges on a port", sharers),
                             fmt::format("{} edges cross {}, and no idle port relieves it.", sharers,
                                         cluster_.describe(port->rank, port->device)),
                             "", ranks_on(*port, cluster_, plan.devices)},
                            std::max(each, descent_.rate() / real(sharers)));
        }
        const std::string label = "all edges at once";
        const auto pcie = busiest_pcie_link(cluster_, plan.devices, traffic_of(plan));
        Step step = unless_unrated(
            {Layer::setup, "shared-bottleneck", label,
             "Each edge moves this much when all run at once, where they may share a slot, an uplink or a "
             "core",
             "Find what the edges share: run two at a time with --pairs, and see which slow each other."});
        if (pcie && fills_pcie(pcie->link, pcie_payload_rate(pcie->link) * (pcie->time / (plan.size / each))))
            step = unless_unrated(saturated_pcie(pcie->link, {}));
        return measure(blame_loss(plan, label).value_or(step), plan, per_edge_);
    }

    bool to_given_ports() {
        const Plan& plan = experiments_.given;
        const auto port = most_shared_port(cluster_, plan.devices, edges_);
        if (!port || plan == experiments_.together) return true;
        const std::vector<unsigned> ranks = ranks_on(*port, cluster_, plan.devices);
        return measure({Layer::setup, "ranks-share-one-nic", "ranks share ports",
                        fmt::format("Ranks {} share {} while other ports are idle, and each edge moves",
                                    fmt::join(ranks, ", "), cluster_.describe(port->rank, port->device)),
                        spread_remedy(experiments_.together.devices), ranks},
                       plan, per_edge_);
    }

    bool to_tuned_workload() {
        const Plan& plan = experiments_.tuned;
        if (!experiments_.sums) {
            descent_.derive({Layer::accounting, "parallel-pairs", fmt::format("{} pairs", edges_.size()),
                             "The workload's rate is that of all its pairs together."},
                            descent_.rate() / per_edge_);
            return true;
        }
        const double buffers = allreduce_minimum(plan.ranks());
        descent_.derive(
            {Layer::accounting, "logical-vs-wire-bandwidth", "all-reduce bytes",
             fmt::format(
                 "Any all-reduce of {} ranks sends {:.3g} buffers from each, and its rate counts one.",
                 plan.ranks(), buffers)},
            descent_.rate() / buffers);
        const Measurement* sums = find(*experiments_.sums);
        if (sums == nullptr) return false;
        if (const double summed = buffers / 2; sums->rate() / summed < descent_.rate())
            descent_.measure(
                {Layer::accounting, "sum-rate", "the sums", "A core cannot add as fast as the link delivers"},
                *sums, 1 / summed);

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

    bool to_own_choices() {
        return std::ranges::all_of(experiments_.changes,
                                   [&](const Change& change) { return measure(change.step, change.plan); });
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
