#include "diagnosis/edge.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "diagnosis/changes.hpp"
#include "diagnosis/loss.hpp"
#include "diagnosis/reading.hpp"
#include "diagnosis/rules/hardware.hpp"
#include "diagnosis/rules/rule.hpp"
#include "diagnosis/rules/stalls.hpp"
#include "expect/formulas.hpp"
#include "expect/path.hpp"
#include "plan/commands.hpp"
#include "probe/cpus.hpp"

namespace wiregap {
namespace {

unsigned streams_of(const Plan& plan) { return plan.settings.qps * plan.settings.threads; }

// A core that is busier than this queues its packets, and sets their pace.
constexpr double full_core = 0.7;

// The time that a rank ran, or waited to run.
double core_demand(const Measurement& m) { return median(m.cpu_loads) + m.off_core_share(); }

class EdgeLadder {
public:
    EdgeLadder(Descent& descent, const Record& record, const Experiments& experiments,
               const Measurement& edge)
        : descent_(descent),
          record_(record),
          cluster_(record.cluster),
          all_(experiments.together),
          edge_(edge),
          wide_(find_measurement(record, experiments.wide)),
          asleep_(find_measurement(record, experiments.asleep)),
          fellow_(experiments.fellow ? find_measurement(record, *experiments.fellow) : nullptr),
          slow_ends_(experiments.slow_ends),
          ends_(edge.plan.pairs.front()),
          path_(path_of(cluster_, edge.plan.devices, ends_)),
          loss_(loss_in(edge, cluster_)),
          has_more_streams_(streams_of(experiments.workload()) > streams_of(edge.plan)) {}

    void descend(std::vector<std::string>& cleared) {
        if (!path_.rating) return fellow_ != nullptr ? descend_from_fellow(*fellow_) : start_unrated();
        derive_ceiling(*path_.rating);
        // A rating that the edge has beaten is wrong, and can neither accuse nor clear.
        if (edge_.rate() / descent_.rate() > ceiling_tolerance)
            return descent_.measure(unexplained(edge_), edge_);
        if (descent_.rate() / edge_.rate() <= counting_factor && !is_hidden_by_noise())
            cleared.emplace_back("link-rate-low");
        if (gains_by_streams()) return descend_by_streams();
        descent_.measure(explain(wide_ != nullptr ? ratio_interval(*wide_, edge_) : std::nullopt), edge_);
    }

private:
    // Under loss, more streams are faster too: each recovers on its own.
    bool gains_by_streams() const {
        const auto gain = wide_ != nullptr ? ratio_interval(*wide_, edge_) : std::nullopt;
        return gain && gain->low > counting_factor && !is_lossy() && !loses_much() && !has_more_streams_;
    }

    void descend_by_streams() {
        if (const auto step = held_back_by_a_core()) return descent_.measure(*step, edge_);

        descent_.measure(unexplained(*wide_), *wide_);
        descent_.measure(
            {Layer::usage, "too-few-streams", "few streams",
             fmt::format("The edge has {} instead of {}, and one core or one route holds each back",
                         describe_streams(edge_.plan.settings), describe_streams(wide_->plan.settings)),
             "Spread the traffic over more queue pairs or threads.", ranks()},
            edge_);
    }

    std::vector<unsigned> ranks() const { return {ends_.from, ends_.to}; }
    bool is_core_full() const {
        return wide_ != nullptr && (path_.software || is_tcp(path_.framing)) &&
               core_demand(*wide_) >= full_core;
    }

    // More streams also win if polling starved the kernel of its core, or if the link itself is made of a
    // core's work, as between namespaces. Neither says anything of the job's streams.
    std::optional<Step> held_back_by_a_core() const {
        if (!path_.software && !is_tcp(path_.framing)) return std::nullopt;
        if (asleep_ == nullptr) return unexplained(edge_);
        const auto gain = ratio_interval(*wide_, *asleep_);
        const bool needs_streams = gain && gain->low > counting_factor;
        // On a real NIC, a stream that fills its own core does need more streams.
        const bool lacks_a_core =
            path_.software ? core_demand(*asleep_) >= full_core : asleep_->off_core_share() >= 1 - full_core;
        if (needs_streams && !lacks_a_core) return std::nullopt;
        Step step = unexplained(edge_);
        step.evidence = fmt::format(
            "The CPU may have set the rate, and not the link: without polling one stream moves {} and keeps "
            "a core "
            "{:.0f}% busy, and {} move {}. With one stream that polls, {} moves this much",
            text(asleep_->rate()), 100 * std::min(core_demand(*asleep_), 1.0),
            describe_streams(wide_->plan.settings), text(wide_->rate()), route());
        step.remedy = idle_cores_remedy;
        return step;
    }

    // With no rating, a faster edge of the same job shows what the links can do.
    void descend_from_fellow(const Measurement& fellow) {
        descent_.start("a good edge alone, tuned", fellow.rate(), &fellow);
        if (gains_by_streams() && fellow.rate() / wide_->rate() <= counting_factor)
            return descend_by_streams();
        const bool may_be_a_core = path_.software || is_tcp(path_.framing);
        Step step = is_lossy() && !is_tcp(path_.framing)                    ? lossy()
                    : may_be_a_core && (wide_ == nullptr || is_core_full()) ? unexplained(edge_)
                                                                            : slower_than(fellow);
        // Where cores carry the packets, the choice of cores alone can halve the rate of a pair.
        if (step.layer == Layer::unexplained && wide_ != nullptr && fellow.rate() / edge_.rate() < 2)
            step = {Layer::accounting, "unrated-path", std::move(step.label), std::move(step.evidence)};
        step.fixed_command = edge_.command;
        descent_.measure(std::move(step), edge_);
    }

    Step slower_than(const Measurement& fellow) const {
        const bool has_culprit = slow_ends_.size() == 1;
        const std::string culprit =
            has_culprit ? fmt::format("{} {} slowly, with another partner too. ", end_at(slow_ends_[0]),
                                      slow_ends_[0] == ends_.from ? "sends" : "receives")
                        : "";
        const auto [from, to] = fellow.plan.pairs.front();
        return {Layer::setup,
                "slow-node-or-link",
                "the slowest edge",
                fmt::format(
                    "No ceiling is known, so each pair was held to the others. {}Alone, {} is slower than "
                    "{} to {}",
                    has_culprit ? "The port of " + culprit : "", route(), end_at(from), end_at(to)),
                has_culprit
                    ? "Check that NIC's cable, switch port and rate limits, or its VM's type and placement."
                    : "Run wiregap scan on three or more hosts, to see which end or route is slow.",
                has_culprit ? slow_ends_ : ranks()};
    }

    bool loses_much() const {
        return loss_ && loss_->drops_packets() && loss_->lost.value_or(0) * 1000 >= loss_->packets;
    }

    // A core that falls behind drops a few packets itself, and one that carries both ends may drop many.
    bool is_lossy() const {
        if (!path_.leaves_device) return path_.rating && loses_much() && !is_core_full();
        return loses_much() || (loss_ && loss_->is_significant() && !is_core_full());
    }

    bool is_hidden_by_noise() const {
        const auto rates = edge_.rate_interval();
        return !rates || descent_.rate().bytes_per_s / rates->low > counting_factor;
    }

    std::string end_at(unsigned rank) const {
        return fmt::format("rank {} ({})", rank, cluster_.describe(rank, edge_.plan.devices[rank]));
    }
    std::string route() const { return fmt::format("{} to {}", end_at(ends_.from), end_at(ends_.to)); }

    Step lossy() const {
        return {Layer::setup,
                is_tcp(path_.framing) ? "tcp-retransmits" : "roce-loss-or-congestion",
                "packet loss",
                fmt::format("Alone and one way, {} counted {}", route(), loss_.value_or(Loss{}).describe()),
                is_tcp(path_.framing) ? std::string(find_rule("tcp-retransmits")->fix) : loss_remedy,
                ranks()};
    }

    // With no rating, loss still shows: in the packets that were sent beyond those needed.
    void start_unrated() {
        const double needed =
            real(edge_.total().operations * divide_up(edge_.plan.size.count, std::max(path_.mtu, 1U)));
        if (!loss_ || !is_lossy() || !is_rdma(path_.framing))
            return descent_.start("one edge alone, tuned", edge_.rate(), &edge_);
        std::uint64_t sent = 0;
        for (const PortCounters& port : edge_.counters)
            if (port.growth.contains("sent_packets")) sent = std::max(sent, port.growth.at("sent_packets"));
        descent_.start("one edge, with what it sent twice", edge_.rate() * std::max(real(sent) / needed, 1.0),
                       &edge_);
        descent_.measure(lossy(), edge_);
    }

    // A VM may report links that do not exist, so a limit that the edge has beaten is left out.
    void derive_limit(Step step, ByteRate limit) {
        step.ranks = ranks();
        step.fixed_command = edge_.command;
        if (limit < descent_.rate() && edge_.rate() / limit <= ceiling_tolerance)
            descent_.derive(std::move(step), limit);
    }

    void derive_ceiling(BitRate rating) {
        for (const Edge pair : all_.pairs) {
            const Path path = path_of(cluster_, all_.devices, pair);
            if (!cluster_.link_rate && path.reported)
                rating = std::max({rating, path.sender.port->rate.value_or(rating),
                                   path.receiver.port->rate.value_or(rating)});
        }
        descent_.start(fmt::format("{} {}", text(rating), cluster_.link_rate ? "link, as stated" : "port"),
                       in_bytes(rating));
        const double best = packet_efficiency(path_.framing, path_.best_mtu);
        descent_.derive({Layer::accounting, "packet-headers", "headers",
                         fmt::format("Headers take {}% of the link at the best MTU, {}.",
                                     significant(100 * (1 - best)), path_.best_mtu)},
                        descent_.rate() * best);
        if (path_.reported)
            derive_limit(slow_port(*path_.reported, rating, cluster_.link_rate.has_value(), route()),
                         in_bytes(*path_.reported) * best);
        derive_limit(small_mtu(path_),
                     descent_.rate() * (packet_efficiency(path_.framing, path_.mtu) / best));
        if (path_.narrowest) derive_limit(narrow_pcie(*path_.narrowest), pcie_payload_rate(*path_.narrowest));
    }

    // A link's limit is steady and the same for any number of streams. So is a CPU's, which its load gives
    // away.
    bool is_plateau(const std::optional<Interval>& gain) const {
        const auto rates = edge_.rate_interval();
        if (!gain || !rates) return false;
        // A little more noise cannot account for a much larger gap, unless it is that of a core which is
        // shared.
        const bool is_offloaded = !path_.software && is_rdma(path_.framing);
        const bool needs_no_core = is_offloaded || median(wide_->cpu_loads) < 0.35;
        const double noise = std::clamp(std::pow(descent_.rate() / edge_.rate(), 0.25), counting_factor,
                                        needs_no_core ? 1.25 : counting_factor);
        if (rates->high / rates->low > noise || gain->high > noise || gain->low < 0.935 / noise ||
            wide_->rate() / edge_.rate() > counting_factor)
            return false;
        // Connections may all have hashed to one member of a bond.
        if (path_.sender.port->members > 1 || path_.receiver.port->members > 1) return false;
        return is_offloaded ||
               (wide_->plan.settings.completion == Completion::event && core_demand(*wide_) < full_core);
    }

    Step explain(const std::optional<Interval>& gain) const {
        // A receiver that its slot holds back makes the fabric pause, mark or drop, so the slot comes first.
        if (path_.narrowest && fills_pcie(*path_.narrowest, edge_.rate()))
            return saturated_pcie(*path_.narrowest, ranks());
        const bool plateau = is_plateau(gain);
        // tcp finds the limit of a link by losing packets at it.
        const bool finds_limit = plateau && is_lossy() && is_tcp(path_.framing);
        if (is_lossy() && !finds_limit) return lossy();
        if (!plateau || !(finds_limit || (loss_ && loss_->is_clean())) || far_rank())
            return unexplained(edge_);
        return {Layer::setup,
                "link-rate-low",
                "slow link",
                fmt::format("From {} the rate is a steady plateau, with {}, that {} cannot raise", route(),
                            is_lossy() ? loss_->describe() : "no packet loss",
                            describe_streams(wide_->plan.settings)),
                "Look for a slower hop: the speed of each port and cable on the path, or a rate limit on a "
                "switch, a virtual function or a qdisc. If all are right, look at each host's PCIe and IOMMU "
                "settings.",
                ranks()};
    }

    // One that could not be put on any of the CPUs near its NIC.
    std::optional<unsigned> far_rank() const {
        for (const auto& [rank, nic] :
             {std::pair(ends_.from, path_.sender.nic), {ends_.to, path_.receiver.nic}})
            if (!nic->cpus.empty() && cpus::in_both(nic->cpus, edge_.cpus.at(rank)).empty()) return rank;
        return std::nullopt;
    }

    // What stands in the way of an answer, and the experiment that would remove it.
    std::pair<std::string, std::string> obstacle() const {
        if (const auto rank = far_rank())
            return {fmt::format(", with rank {} bound to CPUs far from its NIC", *rank),
                    "Run it again with that rank free to use the CPUs of its NIC's NUMA node."};
        if (is_core_full())
            return {", with a core that carries its packets fully busy, so the CPU may have set the rate",
                    "Run it again on idle cores, both ways, and see whether the rate follows the cores."};
        std::string doubt;
        if (loss_ && !loss_->is_clean()) doubt = ", with " + loss_->describe();
        if ((!loss_ || !loss_->lost) && path_.leaves_device) doubt = ", and its ports show no loss counters";
        return {doubt,
                "Run this edge in the other direction and against another peer, and see which end the rate "
                "follows."};
    }

    Step unexplained(const Measurement& measurement) const {
        const auto [doubt, experiment] = obstacle();
        Plan reversed = measurement.plan;
        reversed.pairs = {{ends_.to, ends_.from}};
        return {Layer::unexplained,
                "unexplained",
                "one edge alone",
                fmt::format("Alone and tuned, {} moves this much{}", route(), doubt),
                experiment,
                ranks(),
                {},
                bench_command(reversed, record_)};
    }

    Descent& descent_;
    const Record& record_;
    const Cluster& cluster_;
    const Plan& all_;
    const Measurement& edge_;
    const Measurement* wide_;
    const Measurement* asleep_;
    const Measurement* fellow_;
    const std::vector<unsigned>& slow_ends_;
    Edge ends_;
    Path path_;
    std::optional<Loss> loss_;
    bool has_more_streams_;  // the user's run than the edge, whose few are then not the user's fault
};

}  // namespace

bool falls_short(const Measurement& edge) {
    return edge.ceiling && !edge.samples.empty() && *edge.ceiling / edge.rate() > counting_factor;
}

bool needs_more_streams(const Record& record, const Experiments& experiments) {
    const Measurement* edge = find_measurement(record, experiments.edge);
    if (edge == nullptr) return false;
    const Measurement* fellow = experiments.fellow ? find_measurement(record, *experiments.fellow) : nullptr;
    const bool is_slow =
        falls_short(*edge) || (fellow != nullptr && fellow->rate() / edge->rate() > counting_factor);
    const auto loss = loss_in(*edge, record.cluster);
    return is_slow && !(record.cluster.transport == "verbs" && loss && loss->is_significant());
}

bool needs_the_load_of_one_stream(const Record& record, const Experiments& experiments) {
    const Measurement* edge = find_measurement(record, experiments.edge);
    const Measurement* wide = find_measurement(record, experiments.wide);
    const Path path = path_of(record.cluster, experiments.edge.devices, experiments.edge.pairs.front());
    return edge != nullptr && wide != nullptr && (path.software || is_tcp(path.framing)) &&
           wide->rate() / edge->rate() > counting_factor;
}

void descend_to_edge(Descent& descent, const Record& record, const Experiments& experiments,
                     const Measurement& edge, std::vector<std::string>& cleared) {
    EdgeLadder(descent, record, experiments, edge).descend(cleared);
}

}  // namespace wiregap
