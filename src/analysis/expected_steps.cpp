// What another tool's workload could reach, by what the record says of the hardware beneath it.
#include "analysis/steps.hpp"
#include "evidence/deepep.hpp"
#include "expect/formulas.hpp"
#include "model/collectives.hpp"

namespace wiregap {
namespace {

class ExpectedSteps {
public:
    ExpectedSteps(Ladder& ladder, const Record& record, const Report& subject)
        : ladder_(ladder),
          record_(record),
          subject_(subject),
          row_(*subject.best()),
          achieved_(rate_of(subject)),
          host_(main_host(record)) {
        if (host_ != nullptr && subject.setting("transport") != "tcp") ports_ = ports_in_use(record, *host_);
        for (const PortRef ref : ports_)
            if (ref.port->rate && !ref.nic->software && (!slowest_ || ref.port->rate < slowest_->port->rate))
                slowest_ = ref;
    }

    bool add() {
        const bool is_known = subject_.workload == "moe" ? from_published()
                              : is_collective(subject_)  ? from_collective()
                                                         : from_stream();
        if (is_known && link_ > ByteRate{}) compare_with_link();
        return is_known;
    }

private:
    std::string find_link() const {
        return slowest_ ? ""
               : uses_gpus(subject_) && (host_ == nullptr || host_->gpus.empty())
                   ? "ibstat; nvidia-smi topo -m"
                   : "ibstat";
    }
    void account(const Cause& cause, std::string label, std::string evidence, double factor) {
        ladder_.derive(cause.step(std::move(label), std::move(evidence)), ladder_.rate() / factor);
    }

    // A cause that may cost this much is charged no more than is missing.
    void charge(Step step, double factor) {
        if (ladder_.rate() > achieved_ && factor > 1)
            ladder_.derive(std::move(step), std::max(ladder_.rate() / factor, achieved_));
    }
    void start_at_link(const std::string& label, ByteRate rate) {
        ladder_.start(label, rate);
        link_ = rate;
    }

    // One port, down to its payload rate.
    bool from_port() {
        const auto stated = record_.cluster.link_rate;
        BitRate reported{subject_.number("megabits").value_or(0) * 1e6};
        if (slowest_) reported = slowest_->port->rate.value_or(reported);
        BitRate rating = reported;
        for (const PortRef ref : ports_)
            rating = std::max(rating, slowest_ ? ref.port->rate.value_or(rating) : rating);
        rating = stated.value_or(rating);
        if (rating.bits_per_s < 1) return false;
        link_ = in_bytes(rating_ = rating);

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
        if (reported > BitRate{}) path.reported = reported;
        for (const PortRef ref : ports_)
            if (const auto own = narrowest_link(*host_, ref.nic->address);
                own && (!path.narrowest || pcie_data_rate(*own) < pcie_data_rate(*path.narrowest)))
                path.narrowest = own;
        add_port_steps(ladder_, record_.cluster, path, rating, per_port(),
                       slowest_ ? device_name(*slowest_) : "The port");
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
        if (baseline != nullptr && rated && rate_of(*baseline) < ladder_.rate() &&
            rate_of(*baseline) >= per_port()) {
            Step step = causes::unexplained.step("perftest", "perftest does not fill the link");
            step.parts = part::network | (uses_gpus(*baseline) ? part::gpu_to_nic : 0);
            ladder_.measure(std::move(step), rate_of(*baseline));
        } else if (baseline != nullptr && !rated) {
            ladder_.start("perftest, " + text(in_bits(rate_of(*baseline))), rate_of(*baseline));
        }
        return rated || baseline != nullptr ||
               ladder_.lacks(
                   "The text does not say what the link is rated for: paste that, or give --link-rate.",
                   find_link());
    }

    // Between GPUs of one node, or a GPU and its host.
    bool from_gpu_link(bool among_gpus) {
        const auto stated = record_.cluster.link_rate;
        const auto links =
            among_gpus ? nvlinks_among(record_, is_collective(subject_) ? subject_.ranks.value_or(8) : 2)
                       : std::nullopt;
        // A stated link that NVLink has beaten is the network's.
        if (stated && !(links && achieved_ > in_bytes(*stated))) {
            start_at_link(text(*stated) + " link, as stated", in_bytes(*stated));
            return true;
        }
        if (links) {
            start_at_link(counted(links->count, "NVLink"), links->each * links->count);
            account(causes::packet_headers, "NVLink's protocol",
                    "Copies and rings reach about 80% of NVLink's rate.", 1 / copy_share_of_nvlink);
            return true;
        }
        const Gpu* gpu = host_ != nullptr && !host_->gpus.empty() ? host_->gpus.data() : nullptr;
        auto pcie = gpu != nullptr ? narrowest_link(*host_, gpu->address) : std::nullopt;
        // Lines that were filtered out of lspci's, and pasted beside a run on GPUs, are a GPU's.
        if (!pcie && host_ != nullptr && !host_->pci.empty() && host_->pci[0].address.empty() &&
            host_->pci[0].link && !host_->pci[0].link->is_downgraded())
            pcie = host_->pci[0].link;
        if (!pcie)
            return ladder_.lacks(
                "The text does not say what joins the GPUs: paste that, or give --link-rate.",
                gpu != nullptr && gpu->nvlinks ? "sudo lspci -vvv" : "nvidia-smi topo -m; sudo lspci -vvv");
        start_at_link(fmt::format("PCIe {:g} GT/s x{}", pcie->gigatransfers, pcie->width),
                      pcie_data_rate(*pcie));
        account(causes::packet_headers, "PCIe's packets", "Copies reach about 85% of a PCIe link's rate.",
                1 / copy_share_of_pcie);
        return true;
    }

    bool from_stream() {
        if (subject_.workload.starts_with("disk")) {
            if (!record_.cluster.link_rate)
                return ladder_.lacks(
                    "The text does not say what the storage can deliver: give that as --link-rate.");
            from_gpu_link(false);
        } else if (subject_.workload == "copy") {
            if (!from_gpu_link(subject_.setting("path") != "host")) return false;
        } else if (subject_.settings.contains("loopback")) {
            return ladder_.lacks("Both ends are on one device, so this traffic never crossed a link.");
        } else if (!from_network()) {
            return false;
        }
        account(causes::parallel_pairs, "both directions", "The figure is the sum of both directions.",
                1 / directions());
        if (const double pairs = subject_.number("pairs").value_or(1); pairs > 1)
            over_ports(static_cast<unsigned>(pairs));
        return true;
    }

    void over_ports(unsigned ranks) {
        const auto stated = record_.cluster.stated_nics;
        const bool are_known = stated || (!ports_.empty() && std::ranges::all_of(ports_, [](PortRef ref) {
                                   return ref.port->state_known;
                               }));
        const auto used =
            static_cast<unsigned>(std::clamp<std::size_t>(stated ? *stated : ports_.size(), 1, ranks));
        if (used > 1) carrier_ = "what a node's NICs carry";
        account(causes::parallel_pairs, counted(used, "NIC") + " a node",
                "A node's ranks use its NICs side by side.", 1 / real(used));
        link_ = link_ * used;
        if (rating_ > BitRate{} && (are_known || ranks == 1)) known_ports_ = used;
        if (ranks > 1 && !are_known)
            ladder_.lacks(
                fmt::format("The text does not say how many NICs a node has in use, so the ladder stands "
                            "on {}: paste that, or give --nics.",
                            used),
                find_link());
    }

    bool from_collective() {
        const auto nodes = nodes_of(record_);
        const unsigned ranks = subject_.ranks.value_or(0);
        const bool on_gpus = uses_gpus(subject_);
        // No NIC is as fast as NVLink.
        const auto& nccl = record_.log.nccl;
        const bool is_inside =
            on_gpus &&
            ((nccl && nccl->nvlink_spans_nodes && nccl->via_net == 0) ||
             (nodes ? nodes == 1U
                    : ranks <= 8 && has_nvlinks(record_) && achieved_ > threshold::beyond_any_nic));
        if (!(is_inside ? from_gpu_link(true) : from_network())) return false;
        const unsigned local = on_gpus && !is_inside ? ranks_a_node(record_).value_or(ranks == 2 ? 1 : 8) : 1;
        if (subject_.workload != "sendrecv") over_ports(std::max(local, 1U));
        if (subject_.workload == "alltoall" && local > 1 && ranks > local) {
            const double sharing = real(local) * (ranks - local) / (ranks - 1);
            account(causes::logical_vs_wire_bandwidth, "a rank's share",
                    "Each rank has a share of its node's NICs, and its peers there need none.", sharing);
            link_ = link_ / sharing;
            carrier_ = "what a rank's share of the NICs allows";
        }

        double buffers = row_.bus ? *row_.bus / achieved_ : 0;
        if (subject_.workload == "allreduce" && ranks > 1) buffers = bus_factor(Workload::allreduce, ranks);
        if (buffers < threshold::fewest_buffers ||
            (contains(subject_.workload, " or ") && (local > 1 || subject_.workload.starts_with("gather"))) ||
            subject_.workload == "gather" || subject_.workload == "scatter") {
            ladder_ = {};
            return ladder_.lacks(
                contains(subject_.workload, " or ")
                    ? "The text does not say which collective ran: paste the command line too."
                    : "wiregap has no ceiling for this collective on these ranks.");
        }
        account(causes::logical_vs_wire_bandwidth, subject_.workload + " bytes",
                fmt::format("Any {} of these ranks sends {:.3g} buffers a rank, and the rate counts one.",
                            subject_.workload, buffers),
                buffers);
        if (const auto step = causes::naive_ring(subject_)) charge(*step, ranks / 2.0);
        if (subject_.workload == "allreduce" && on_gpus && ladder_.doubt.empty() && (is_inside || local > 1))
            allow_for_trees(is_inside);
        if (const auto machine = on_gpus ? known_machine(is_inside) : std::nullopt) hold_to_model(*machine);
        return true;
    }

    // GPUs on NVLink, where the text tells all that the model needs and shows nothing wrong with the ports.
    std::optional<Machine> known_machine(bool is_inside) const {
        const auto nodes = is_inside ? 1 : nodes_of(record_).value_or(0);
        const unsigned ranks = subject_.ranks.value_or(0);
        const auto is_sound = [](const Step& step) { return step.layer == Layer::accounting; };
        if (subject_.source != "nccl-tests" || size_of(subject_) < modelled_size || nodes == 0 ||
            ranks % nodes != 0 || !std::ranges::all_of(ladder_.diagnosis.steps, is_sound) ||
            (is_inside ? record_.cluster.link_rate.has_value() : known_ports_ == 0))
            return std::nullopt;
        Machine machine{.gpu = gpu_model(record_), .nodes = nodes, .gpus = ranks / nodes};
        machine.nvlinks = nvlinks_among(record_, machine.gpus);
        if (!machine.nvlinks || !nvlinks_of(machine.gpu)) return std::nullopt;
        if (const Nvlinks usual = nvlinks_of(machine.gpu).value_or(Nvlinks{});
            usual.count == machine.nvlinks->count)
            machine.nvlinks = usual;
        if (is_known_ring(record_)) machine.nvlinks->nvls_share = 0;
        // Boards of four GPUs have no switch, and nor have most of those with six links or fewer.
        if (const unsigned links = machine.nvlinks->count; machine.gpus <= 4 || links <= 6)
            machine.nvlinks_to_a_peer = machine.gpus <= 4 ? links / 3 : 0;
        machine.allow_for(row_.label);
        if (!is_inside) machine.add_ports(known_ports_, rating_, Framing::rdma);
        return machine;
    }

    void hold_to_model(const Machine& machine) {
        const auto& names = names_of(Workload{});
        if (std::ranges::count(names, subject_.workload) == 0) return;
        const auto expect = [&](const Machine& of) {
            return expect_of_nccl(of, parse_name<Workload>(subject_.workload), size_of(subject_));
        };
        const auto expected = expect(machine);
        if (!expected || achieved_ > expected->ceiling) return;

        // A figure that links of half the rate could give too keeps its doubt.
        Machine halved = machine;
        halved.network = machine.network / 2;
        if (!ladder_.doubt.empty() && achieved_ >= expected->low &&
            achieved_ <= expect(halved).value_or(*expected).high * counting_factor)
            return;
        ladder_ = {};
        add_design_step(ladder_, *expected, achieved_);
        ladder_.diagnosis.expected = *expected;
        link_ = {};
    }

    void allow_for_trees(bool is_inside) {
        const double share = achieved_ / ladder_.rate();
        const bool beats_a_ring = share > ceiling_tolerance && share < threshold::gain_of_a_tree;
        if (beats_a_ring)
            account(causes::logical_vs_wire_bandwidth, "fewer bytes than a ring",
                    "A tree, NVLS or SHARP sends fewer bytes than busbw counts.", 1 / share);
        if (!is_inside && (beats_a_ring || (share * counting_factor > 1 && nodes_of(record_) == 2U &&
                                            !is_known_ring(record_))))
            ladder_.lacks(
                "A tree sends fewer bytes than busbw counts, and could show this figure on links at half "
                "their rate. Only a ring tells.",
                "NCCL_ALGO=Ring all_reduce_perf -b 1G -e 8G -f 2");
    }

    std::optional<BitRate> known_link() const {
        return record_.cluster.link_rate ? record_.cluster.link_rate
               : slowest_                ? slowest_->port->rate
                                         : std::nullopt;
    }

    bool from_second_deepep() {
        const unsigned nodes =
            record_.cluster.stated_nodes.value_or(subject_.ranks.value_or(0) / deepep_ranks_a_node);
        if (nodes < 2 || row_.extra("nvl_bytes_per_s") == achieved_.bytes_per_s)
            return ladder_.lacks("wiregap has a reference for DeepEP only across nodes.");
        Machine machine{.gpu = gpu_model(record_), .nodes = nodes, .gpus = deepep_ranks_a_node};
        machine.add_ports(record_.cluster.stated_nics.value_or(machine.gpus),
                          known_link().value_or(deepep_published_link), Framing::rdma);
        const ByteRate usual = deepep_v2_rate(nodes, machine.network / machine.gpus);
        ladder_.start(fmt::format("DeepEP 2 on {} nodes", nodes), usual);
        ladder_.remark =
            fmt::format("DeepEP's second version gives about {} on {}.", text(usual), machine.describe());
        if (!known_link() && usual > achieved_ * counting_factor)
            ladder_.lacks(
                "The text does not say what the NICs are rated for: paste that, or give --link-rate.",
                find_link());
        return true;
    }

    bool from_published() {
        if (subject_.setting("mode") == "elastic") return from_second_deepep();
        if (internode_run(record_) == nullptr)
            return ladder_.lacks("wiregap has a reference only for DeepEP's normal mode across nodes.");
        if (!subject_.nodes)
            return ladder_.lacks("The text does not say on how many nodes it ran: give --nodes.");
        const ByteRate published = published_rate(*subject_.nodes);
        ladder_.start(fmt::format("published for {} nodes", *subject_.nodes), published);
        const auto link = known_link();
        // The published figure does not fill its NICs, so a slower one costs only what it cannot carry.
        if (const double nodes = *subject_.nodes; link && link->bits_per_s >= 1 && nodes > 1)
            account(causes::unlike_baseline, text(*link) + " NICs",
                    "The published figure is of 400 Gb/s NICs.",
                    std::max(published / (in_bytes(*link) / counting_factor * nodes / (nodes - 1)), 1.0));
        const auto shortage = host_ != nullptr ? causes::nic_shortage(record_, *host_) : std::nullopt;
        const double sharers = shortage ? std::min<double>(shortage->factor, deepep_ranks_a_node) : 1;
        if (shortage) charge(*shortage, sharers);
        if (funnels_all_gpus(record_))
            charge(causes::one_nic_for_all(record_), deepep_ranks_a_node / sharers);
        ladder_.remark =
            published > achieved_
                ? fmt::format("{} is {:.1f} times under the published {}.", text(achieved_),
                              published / achieved_, text(published))
                : fmt::format("{} is no less than the published {}.", text(achieved_), text(published));
        if (const ByteRate newer = published_rate(*subject_.nodes, true); newer > published) {
            ladder_.remark += fmt::format(" For versions since April 2025 that is {}.", text(newer));
            if (achieved_ * counting_factor > ladder_.rate() &&
                achieved_ * counting_factor < ladder_.rate() * (newer / published))
                ladder_.lacks("That is healthy only for a version from before April 2025.");
        }
        if (!link && published > achieved_ * counting_factor)
            ladder_.remark += " That is of 400 Gb/s NICs, and the text has no rate for these.";
        return true;
    }

    void compare_with_link() {
        const ByteRate shown = row_.bus.value_or(achieved_);
        const ByteRate link = link_ * directions();
        ladder_.remark = fmt::format("{}{} is {:.0f}% of {} ({}).", row_.bus ? "A busbw of " : "",
                                     text(shown), 100 * (shown / link),
                                     directions() > 1 ? "both directions of the link" : carrier_, text(link));
        if (achieved_ / ladder_.rate() > ceiling_tolerance && shown / link > ceiling_tolerance &&
            ladder_.doubt.empty())
            ladder_.lacks(
                "That is more than the link can carry, so the figure is of another path, or of several.",
                find_link());
    }

    Ladder& ladder_;
    const Record& record_;
    const Report& subject_;
    const Row& row_;
    ByteRate achieved_;
    const Host* host_;
    std::vector<PortRef> ports_;
    std::optional<PortRef> slowest_;
    ByteRate link_{};           // one direction of what the figure may use
    BitRate rating_{};          // of a port
    unsigned known_ports_ = 0;  // that a node has in use
    const char* carrier_ = "one direction of the link";
};

}  // namespace

bool add_expected_steps(Ladder& ladder, const Record& record, const Report& subject) {
    return ExpectedSteps(ladder, record, subject).add();
}

}  // namespace wiregap
