#include "diagnosis/text_ladder.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "ceiling/formulas.hpp"
#include "diagnosis/deepep.hpp"
#include "diagnosis/descent.hpp"
#include "diagnosis/evidence.hpp"
#include "diagnosis/reading.hpp"
#include "diagnosis/rules/hardware.hpp"

namespace wiregap {
namespace {

constexpr const char* find_link = "ibstat; nvidia-smi topo -m";

class Rungs {
public:
    Rungs(const Record& record, const Report& subject)
        : record_(record),
          subject_(subject),
          row_(*subject.best()),
          achieved_(rate_of(subject)),
          host_(main_host(record)) {
        if (host_ != nullptr && subject.setting("transport") != "tcp") ports_ = ports_in_use(record, *host_);
        for (const PortRef ref : ports_)
            if (ref.port->rate && !ref.nic->software && (!slowest_ || ref.port->rate < slowest_->port->rate))
                slowest_ = ref;
    }

    TextLadder build() {
        if (subject_.workload == "moe" ? from_published()
            : is_collective(subject_)  ? from_collective()
                                       : from_stream())
            to_the_figure();
        ladder_.diagnosis.achieved = achieved_;
        return std::move(ladder_);
    }

private:
    bool lacks(std::string doubt, std::string check) {
        ladder_.doubt = std::move(doubt);
        ladder_.check = std::move(check);
        return false;
    }
    void account(std::string cause, std::string label, std::string evidence, double factor) {
        descent_.derive({Layer::accounting, std::move(cause), std::move(label), std::move(evidence)},
                        descent_.rate() / factor);
    }
    // A cause that may cost this much is charged no more than is missing.
    void charge(Step step, double factor) {
        if (descent_.rate() > achieved_ && factor > 1)
            descent_.derive(std::move(step), std::max(descent_.rate() / factor, achieved_));
    }
    void to_printed(Step step, ByteRate rate) {
        step.evidence += fmt::format(": {} against {}.", text(rate), text(descent_.rate()));
        if (descent_.derive(std::move(step), rate)) ladder_.diagnosis.steps.back().basis = Basis::measured;
    }
    void start_at_link(const std::string& label, ByteRate rate) {
        descent_.start(label, rate);
        link_ = rate;
    }

    // One port, down to its payload rate.
    bool from_port() {
        const auto stated = record_.cluster.link_rate;
        BitRate reported{subject_.number("megabits").value_or(0) * 1e6};
        if (slowest_) reported = slowest_->port->rate.value_or(reported);
        const BitRate rating = stated.value_or(reported);
        if (rating.bits_per_s < 1) return false;
        start_at_link(text(rating) + (stated ? " link, as stated" : " port"), in_bytes(rating));

        const Report* baseline = baseline_of(record_);
        const Report& raw = baseline != nullptr ? *baseline : subject_;
        Path path{.sender = {},
                  .receiver = {},
                  .framing = framing_named(raw.setting("link_layer")),
                  .mtu = 4096,
                  .best_mtu = 4096};
        if (!ports_.empty() && ports_[0].port->framing != Framing::rdma)
            path.framing = ports_[0].port->framing;
        if (!ports_.empty() && ports_[0].port->mtu >= 256) path.mtu = ports_[0].port->mtu;
        if (const auto mtu = raw.number("mtu"); mtu >= 256.0)
            path.mtu = static_cast<unsigned>(mtu.value_or(0));
        if (subject_.setting("transport") == "tcp")
            path = {
                .sender = {}, .receiver = {}, .framing = Framing::tcp_ipv4, .mtu = 9000, .best_mtu = 9000};
        const double best = packet_efficiency(path.framing, path.best_mtu);
        account("packet-headers", "headers", "Each packet carries headers.", 1 / best);
        if (reported < rating && per_port() <= in_bytes(reported))
            descent_.derive(slow_port(reported, rating, true, "the text"),
                            descent_.rate() * (in_bytes(reported) / in_bytes(rating)));
        if (path.mtu < path.best_mtu)
            descent_.derive(small_mtu(path),
                            descent_.rate() * (packet_efficiency(path.framing, path.mtu) / best));
        const auto pcie = slowest_ ? narrowest_link(*host_, slowest_->nic->address) : std::nullopt;
        if (pcie && pcie_payload_rate(*pcie) < descent_.rate() && per_port() <= pcie_payload_rate(*pcie))
            descent_.derive(narrow_pcie(*pcie), pcie_payload_rate(*pcie));
        return true;
    }

    // The most that any one port can have carried, for telling a limit that was beaten.
    ByteRate per_port() const {
        return row_.bus.value_or(achieved_) / real(std::max<std::size_t>(ports_.size(), 1)) / directions();
    }
    double directions() const { return subject_.settings.contains("bidirectional") ? 2 : 1; }

    bool from_network() {
        const bool rated = from_port();
        const Report* baseline = baseline_of(record_);
        if (baseline != nullptr && rated && rate_of(*baseline) < descent_.rate() &&
            rate_of(*baseline) >= per_port()) {
            to_printed({Layer::unexplained, "unexplained", "perftest", "perftest does not fill the link"},
                       rate_of(*baseline));
        } else if (baseline != nullptr && !rated) {
            descent_.start("perftest, " + text(in_bits(rate_of(*baseline))), rate_of(*baseline));
        }
        return rated || baseline != nullptr ||
               lacks("The text does not say what the link is rated for: paste that, or give --link-rate.",
                     find_link);
    }

    // Between GPUs of one node, or a GPU and its host.
    bool from_gpu_link(bool among_gpus) {
        if (const auto stated = record_.cluster.link_rate) {
            start_at_link(text(*stated) + " link, as stated", in_bytes(*stated));
            return true;
        }
        const Gpu* gpu = host_ != nullptr && !host_->gpus.empty() ? host_->gpus.data() : nullptr;
        if (among_gpus && has_nvlinks(record_)) {
            const auto model = nvlinks_of(gpu_model(record_));
            const unsigned to_one = gpu != nullptr ? gpu->nvlinks.value_or(0) : 0;
            // Behind a switch, each peer shows all of a GPU's links.
            unsigned count = model ? model->count : to_one;
            if (model && to_one > 0)
                count = std::min(
                    count,
                    to_one * (is_collective(subject_) ? std::max(subject_.ranks.value_or(2), 2U) - 1 : 1));
            start_at_link(counted(count, "NVLink"),
                          (model ? model->each : ByteRate{25e9}) * std::max(count, 1U));
            account("packet-headers", "NVLink's protocol",
                    "Copies and rings reach about 80% of NVLink's rate.", 1.25);
            return true;
        }
        const auto pcie = gpu != nullptr ? narrowest_link(*host_, gpu->address) : std::nullopt;
        if (!pcie)
            return lacks("The text does not say what joins the GPUs: paste that, or give --link-rate.",
                         "nvidia-smi topo -m; sudo lspci -vvv -d 10de:");
        start_at_link(fmt::format("PCIe {:g} GT/s x{}", pcie->gigatransfers, pcie->width),
                      pcie_data_rate(*pcie));
        account("packet-headers", "PCIe's packets", "Copies reach about 85% of a PCIe link's rate.",
                1 / 0.85);
        return true;
    }

    bool from_stream() {
        if (subject_.workload.starts_with("disk")) {
            if (!record_.cluster.link_rate)
                return lacks("The text does not say what the storage can deliver: give that as --link-rate.",
                             "");
            from_gpu_link(false);
        } else if (subject_.workload == "copy") {
            if (!from_gpu_link(subject_.setting("path") != "host")) return false;
        } else if (subject_.settings.contains("loopback")) {
            return lacks("Both ends are on one device, so this traffic never crossed a link.", "");
        } else if (!from_network()) {
            return false;
        }
        account("parallel-pairs", "both directions", "The figure is the sum of both directions.",
                1 / directions());
        if (const double pairs = subject_.number("pairs").value_or(1); pairs > 1)
            over_ports(static_cast<unsigned>(pairs));
        return true;
    }

    void over_ports(unsigned ranks) {
        const bool are_known =
            !ports_.empty() && std::ranges::all_of(ports_, [](PortRef ref) { return ref.port->state_known; });
        const auto used = static_cast<unsigned>(std::clamp<std::size_t>(ports_.size(), 1, ranks));
        account("parallel-pairs", counted(used, "NIC") + " a node",
                "A node's ranks use its NICs side by side.", 1 / real(used));
        link_ = link_ * used;
        if (ranks > 1 && !are_known)
            lacks("The text does not say how many NICs a node has in use, so the ladder stands on " +
                      std::to_string(used) + '.',
                  find_link);
    }

    bool from_collective() {
        const auto nodes = nodes_of(record_);
        const unsigned ranks = subject_.ranks.value_or(0);
        const bool on_gpus = uses_gpus(subject_);
        // No NIC is as fast as NVLink.
        const bool is_inside =
            on_gpus &&
            (nodes ? nodes == 1U : ranks <= 8 && has_nvlinks(record_) && achieved_ > ByteRate{100e9});
        if (!(is_inside ? from_gpu_link(true) : from_network())) return false;
        const unsigned local = on_gpus && !is_inside ? ranks_a_node(record_).value_or(ranks == 2 ? 1 : 8) : 1;
        if (subject_.workload != "sendrecv") over_ports(std::max(local, 1U));
        if (subject_.workload == "alltoall" && local > 1 && ranks > local)
            account("logical-vs-wire-bandwidth", "a rank's share",
                    "Each rank has a share of its node's NICs, and its peers there need none.",
                    real(local) * (ranks - local) / (ranks - 1));

        double buffers = row_.bus ? *row_.bus / achieved_ : 0;
        if (subject_.workload == "allreduce" && ranks > 1) buffers = 2 - 2 / real(ranks);
        if (buffers < 0.4 ||
            (contains(subject_.workload, " or ") && (local > 1 || subject_.workload.starts_with("gather"))) ||
            subject_.workload == "gather" || subject_.workload == "scatter") {
            ladder_ = {};
            return lacks(contains(subject_.workload, " or ")
                             ? "The text does not say which collective ran: paste the command line too."
                             : "wiregap has no ceiling for this collective on these ranks.",
                         "");
        }
        account("logical-vs-wire-bandwidth", subject_.workload + " bytes",
                fmt::format("Any {} of these ranks sends {:.3g} buffers a rank, and the rate counts one.",
                            subject_.workload, buffers),
                buffers);
        if (const auto step = naive_ring(subject_)) charge(*step, ranks / 2.0);
        if (subject_.workload == "allreduce" && on_gpus && achieved_ / descent_.rate() > ceiling_tolerance &&
            achieved_ / descent_.rate() < 2 && ladder_.doubt.empty() && (is_inside || local > 1)) {
            account("logical-vs-wire-bandwidth", "fewer bytes than a ring",
                    "A tree, NVLS or SHARP sends fewer bytes than busbw counts.",
                    descent_.rate() / achieved_);
            if (!is_inside)
                lacks("busbw is above what a ring could reach, so it does not tell how full the links were.",
                      "NCCL_ALGO=Ring all_reduce_perf -b 1G -e 8G -f 2");
        }
        return true;
    }

    bool from_published() {
        if (internode_run(record_) == nullptr)
            return lacks("wiregap has a reference only for DeepEP's normal mode across nodes.", "");
        if (!subject_.nodes)
            return lacks("The text does not say on how many nodes it ran: give --nodes.", "");
        const ByteRate published = published_rate(*subject_.nodes);
        descent_.start(fmt::format("published for {} nodes", *subject_.nodes), published);
        const auto link = record_.cluster.link_rate ? record_.cluster.link_rate
                          : slowest_                ? slowest_->port->rate
                                                    : std::nullopt;
        if (link && link->bits_per_s >= 1)
            charge({Layer::accounting, "unlike-baseline", text(*link) + " NICs",
                    "The published figure is of 400 Gb/s NICs."},
                   deepep_published_link.bits_per_s / link->bits_per_s);
        const auto shortage = host_ != nullptr ? nic_shortage(record_, *host_) : std::nullopt;
        const double sharers = shortage ? std::min<double>(shortage->factor, deepep_ranks_a_node) : 1;
        if (shortage) charge(*shortage, sharers);
        if (funnels_all_gpus(record_)) charge(one_nic_for_all(record_), deepep_ranks_a_node / sharers);
        ladder_.share =
            published > achieved_
                ? fmt::format("{} is {:.1f} times under the published {}.", text(achieved_),
                              published / achieved_, text(published))
                : fmt::format("{} is no less than the published {}.", text(achieved_), text(published));
        if (!link && published > achieved_ * counting_factor)
            ladder_.share += " That is of 400 Gb/s NICs, and the text has no rate for these.";
        return true;
    }

    void to_the_figure() {
        const ByteRate shown = row_.bus.value_or(achieved_);
        if (link_ > ByteRate{})
            ladder_.share =
                fmt::format("{}{} is {:.0f}% of {} ({}).", row_.bus ? "A busbw of " : "", text(shown),
                            100 * (shown / link_) / directions(),
                            directions() > 1 ? "both directions of the link" : "one direction of the link",
                            text(link_ * directions()));
        to_printed(
            {Layer::unexplained, "unexplained", "the rest", "Nothing in the text accounts for the rest"},
            achieved_);
        const bool is_above =
            link_ > ByteRate{} && shown / link_ / directions() > ceiling_tolerance &&
            (ladder_.diagnosis.steps.empty() || ladder_.diagnosis.steps.back().layer != Layer::accounting);
        if (is_above && ladder_.doubt.empty())
            lacks("That is more than the link can carry, so the figure is of another path, or of several.",
                  find_link);
    }

    const Record& record_;
    const Report& subject_;
    const Row& row_;
    ByteRate achieved_;
    const Host* host_;
    std::vector<PortRef> ports_;
    std::optional<PortRef> slowest_;
    ByteRate link_{};  // one direction of what the figure may use
    TextLadder ladder_;
    Descent descent_{ladder_.diagnosis};
};

}  // namespace

TextLadder build_text_ladder(const Record& record, const Report& subject) {
    return Rungs(record, subject).build();
}

}  // namespace wiregap
