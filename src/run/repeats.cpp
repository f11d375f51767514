#include "run/repeats.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "run/device_variables.hpp"
#include "run/pinning.hpp"
#include "run/planner.hpp"
#include "run/rails.hpp"
#include "workload/collective/work.hpp"
#include "workload/moe/routes.hpp"
#include "workload/session.hpp"

namespace wiregap {
namespace {

// --device lists the ranks of one host. Where hosts differ, these are rank 0's host's.
std::string device_option(const Plan& plan, const Cluster& cluster) {
    std::vector<std::string> local;
    bool is_default = true;
    const auto rails =
        plan.rails() > 1 ? default_rails(cluster, plan.rails()) : std::vector<std::vector<std::string>>();
    for (unsigned rank = 0; rank < plan.ranks(); ++rank) {
        std::vector<std::string> own;
        for (unsigned rail = 0; rail < plan.rails(); ++rail) own.push_back(plan.devices_on(rail)[rank]);
        is_default =
            is_default && own[0] == default_device(cluster, rank) && (rails.empty() || own == rails[rank]);
        if (cluster.ranks[rank].host == 0) local.insert(local.end(), own.begin(), own.end());
    }
    // With no --device, the user's variables would choose. NCCL that was left to itself must stay so.
    if (has_device_variable(users_network_variables())) is_default = plan.library == "nccl" && !plan.steers;
    // A library that is given no device takes shared memory, and does not open tcp.
    const bool could_stray = plan.transport == cluster.library && cluster.transport != "shm" &&
                             (cluster.hosts.size() == 1 || cluster.transport == "tcp");
    return is_default && !could_stray && plan.devices == cluster.devices()
               ? ""
               : fmt::format(" --device {}", fmt::join(local, ","));
}

std::string memory_option(const Plan& plan, const Cluster& cluster) {
    if (!plan.gpu) return "";
    std::vector<std::string> places;
    bool is_default = !plan.copy;
    for (unsigned rank = 0; rank < plan.ranks(); ++rank) {
        const auto number = plan.gpu_of(rank);
        is_default = is_default && number == cluster.default_gpu(rank);
        places.push_back(number ? fmt::format("cuda:{}", *number) : "host");
    }
    if (std::ranges::count(places, places[0]) == std::ssize(places)) places.resize(1);
    return is_default ? " --memory cuda" : fmt::format(" --memory {}", fmt::join(places, ","));
}

std::string file_option(const Cluster& cluster) {
    const std::string path = cluster.ranks[0].storage.value_or(Storage{}).path;
    return path.empty() ? "" : " --file " + shell_word(path);
}

bool leaves_ports_idle(Workload workload, const Cluster& cluster) {
    if (!is_collective(workload) || is_in_times(workload) || uses_all_rails(workload) ||
        cluster.nodes().empty())
        return false;
    return std::ranges::any_of(cluster.ranks, [&](const Rank& rank) {
        return rank.node == cluster.ranks[0].node && rank.device != cluster.ranks[0].device;
    });
}

void name_shape(Request& request, const Plan& plan) {
    const Moe& moe = plan.moe.value();
    const auto nodes = static_cast<unsigned>(ranks_by_node(plan.nodes, plan.ranks()).size());
    const auto set = [&](auto option, auto member) {
        if (moe_of(request, plan.ranks(), nodes).*member != moe.*member) request.*option = moe.*member;
    };
    request.phase = moe.phase;
    set(&Request::mode, &Moe::mode);
    set(&Request::token_type, &Moe::type);
    set(&Request::tokens, &Moe::tokens);
    set(&Request::hidden, &Moe::hidden);
    set(&Request::experts, &Moe::experts);
    set(&Request::topk, &Moe::topk);
    set(&Request::groups, &Moe::groups);
    set(&Request::skew, &Moe::skew);
}

// As DeepEP's figures are, these are of the mean rank.
void count_tokens(Measurement& measurement, const std::vector<Transfer>& traffic) {
    const Plan& plan = measurement.plan;
    Bytes sent;
    for (const Transfer& transfer : traffic) sent = sent + transfer.bytes;
    measurement.wire_factor = sent / plan.size / plan.ranks();
    if (plan.moe.value().is_normal())
        measurement.nvl_factor =
            routes_of(plan)->nvl_count() * real(plan.moe->counted_bytes()) / real(plan.size.count);
}

Request request_for_the_work_of(const Plan& plan, const Cluster& cluster) {
    Request request;
    request.workload = plan.workload;
    if (!is_local(plan.workload) && (plan.library != "nccl" || plan.steers))
        request.transport = plan.transport;
    request.library = plan.library;
    request.notify = plan.settings.notify;
    request.link_rate = cluster.link_rate;
    if (cluster.has_pretend_nodes()) request.nodes = cluster.ranks.back().node + 1;
    if (plan.load) {
        request.concurrency = plan.load->concurrency;
        request.alternate = plan.load->alternate;
        request.shared_qp = plan.load->shared_qp;
        if (plan.load->vary != 0) request.vary = plan.load->vary;
    }
    if (plan.element != Element::f32) request.element = plan.element;
    request.in_place = plan.in_place;
    if (!plan.library && is_collective(plan.workload) && plan.nodes != cluster.nodes())
        request.shared_memory = false;
    if (plan.rails() > 1) request.rails = plan.rails();
    if (plan.moe) name_shape(request, plan);
    if (is_collective(plan.workload) && !plan.moe && plan.algorithm != Algorithm::automatic)
        request.algorithm = plan.algorithm;
    if (plan.gpu) request.gpus = plan.gpu->numbers;
    if (plan.gpu && plan.gpu->allocation != Allocation::plain) request.allocation = plan.gpu->allocation;
    if (plan.copy) {
        request.copies = {plan.copy->kind};
        if (touches_host(plan.copy->kind)) request.host_memory = plan.copy->host;
        if (plan.copy->kind == CopyKind::peer) request.peer = plan.copy->peer;
    }
    if (plan.disk) {
        request.engines = {plan.disk->engine};
        if (plan.disk->access == Access::random) request.access = Access::random;
        if (!plan.disk->direct) request.direct = false;
    }
    return request;
}

}  // namespace

// Names only what `bench` would not choose by itself.
std::string bench_command(const Plan& plan, const Record& record) {
    const Cluster& cluster = record.cluster;
    // Shared memory inside the nodes has no use for their NICs.
    const bool has_devices = plan.transport != "shm" && !is_local(plan.workload);
    std::string command =
        fmt::format("wiregap bench {}{}{}{}", name(plan.workload), record.launch.empty() ? "" : " ",
                    record.launch, has_devices ? device_option(plan, cluster) : "");
    if (plan.workload != Workload::barrier && !plan.moe) command += " --size " + argument(plan.size);
    command += memory_option(plan, cluster) + file_option(cluster);
    Request request = request_for_the_work_of(plan, cluster);
    const auto bench_would = [&] { return plan_for(request, cluster, plan.devices, plan.size); };
    const auto set = [&](auto option, auto value_of) {
        if (value_of(bench_would()) != value_of(plan)) request.*option = value_of(plan);
    };
    set(&Request::reduction, [](const Plan& p) { return p.reduction; });
    set(&Request::root, [](const Plan& p) { return p.root; });
    if (plan.gpu && plan.gpu != bench_would().gpu) request.gpu_path = plan.gpu->path;
    if (plan.disk && record.request.contains("--file-size")) request.file_size = plan.span;
    if (plan.ranks() % 2 != 0 || bench_would().pairs != plan.pairs) request.pairs = plan.pairs;
    set(&Request::qps, [](const Plan& p) { return p.settings.qps; });
    set(&Request::threads, [](const Plan& p) { return p.settings.threads; });
    set(&Request::blocks, [](const Plan& p) { return p.blocks; });
    set(&Request::layout, [](const Plan& p) { return p.layout; });
    set(&Request::seed, [](const Plan& p) { return p.seed; });
    set(&Request::span, [](const Plan& p) { return p.span; });
    set(&Request::chunk, [](const Plan& p) { return p.chunk; });
    set(&Request::depth, [](const Plan& p) { return p.settings.depth; });
    set(&Request::batch, [](const Plan& p) { return p.settings.batch; });
    set(&Request::completion, [](const Plan& p) { return p.settings.completion; });
    set(&Request::registration, [](const Plan& p) { return p.settings.registration; });
    set(&Request::mtu, [](const Plan& p) { return p.settings.mtu; });
    set(&Request::inline_bytes, [](const Plan& p) { return p.settings.inline_bytes; });
    if (has_devices && (plan.settings.traffic_class != 0 || cluster.traffic_class != 0))
        request.traffic_class = plan.settings.traffic_class;
    set(&Request::service_level, [](const Plan& p) { return p.settings.service_level; });
    set(&Request::qp_timeout, [](const Plan& p) { return p.settings.qp_timeout; });
    set(&Request::huge_pages, [](const Plan& p) { return p.settings.huge_pages; });
    set(&Request::pin, [](const Plan& p) { return p.settings.pin; });

    set(&Request::relaxed_ordering, [](const Plan& p) { return p.settings.relaxed_ordering; });
    for (const auto& [option, value] : terms_of(request))
        if (option.starts_with("--") && option != "--budget")
            command += " " + option + (value == "given" ? "" : " " + value);
    return record.launcher ? fmt::format("{}  # under {}, as this run was", command, *record.launcher)
                           : command;
}

Measurement begin_measurement(const Plan& plan, const Record& record) {
    const std::vector<Transfer> traffic = traffic_of(plan);
    Measurement measurement{.plan = plan,
                            .command = bench_command(plan, record),
                            .cpus = cpus_for(plan, record.cluster),
                            .ceiling = ceiling_of(record.cluster, plan, traffic)};
    // Which ports a library's bytes take is its own affair.
    if (!plan.library && !record.cluster.library_strays && !is_in_times(plan.workload))
        measurement.ports = port_uses(record.cluster, plan, traffic);
    if (is_local(plan.workload)) measurement.wire_factor.reset();
    if (plan.moe) count_tokens(measurement, traffic);
    if (is_point_to_point(plan.workload) || is_local(plan.workload) || plan.moe) return measurement;
    measurement.bus_factor = bus_factor(plan.workload, plan.ranks());
    measurement.wire_factor =
        has_known_work(plan) ? std::optional(busiest_rank(traffic) / plan.size) : std::nullopt;
    // A library may know a way through more ports than wiregap's algorithm takes.
    if (plan.workload == Workload::barrier ||
        (!has_known_work(plan) && leaves_ports_idle(plan.workload, record.cluster)))
        measurement.ceiling.reset();
    return measurement;
}

void note_meaning(const Request& request, Record& record) {
    if (leaves_ports_idle(request.workload, record.cluster))
        record.notes.push_back(fmt::format(
            "Between nodes, wiregap's {} goes through one port of each, and is held to that port alone.",
            name(request.workload)));
    const Element element = request.element.value_or(Element::f32);
    const auto ranks = static_cast<unsigned>(record.cluster.ranks.size());
    const auto fitted = [&](Bytes size) { return fitted_size(request.workload, element, ranks, size); };
    const auto first = std::ranges::find_if(request.sizes, [&](Bytes size) { return fitted(size) != size; });
    if (first == request.sizes.end()) return;
    if (request.workload == Workload::barrier) {
        record.notes.emplace_back("A barrier has no size.");
        return;
    }
    record.notes.push_back(fmt::format(
        "{} runs as {}: as in nccl-tests, sizes are rounded down to {}, but here never to nothing.",
        text(*first), text(fitted(*first)),
        has_blocks(request.workload) ? "a multiple of 16 bytes for each rank" : "whole elements"));
}

Seconds round_trip(Runner& runner, const Plan& pairs) {
    const Plan small{.workload = is_stream(pairs.workload) ? pairs.workload : Workload::write,
                     .transport = pairs.transport,
                     .devices = pairs.devices,
                     .size = 8_B,
                     .settings = {.traffic_class = pairs.settings.traffic_class,
                                  .service_level = pairs.settings.service_level},
                     .pairs = pairs.pairs};
    runner.repeat(small, 1);
    // The least delayed of each pair's five; a stall or a lost packet says nothing of the distance.
    return std::ranges::max(runner.repeat(small, 5).ranks, {}, &Repeat::Part::fastest).fastest;
}

WarmUp warm_up(Runner& runner, const Plan& plan, Seconds time) {
    WarmUp warm;
    for (std::uint64_t operations = 1;;) {
        const Sample sample = runner.repeat(plan, operations).sample;
        const bool was_cold = warm.spent.operations == 0;
        warm.spent.add(warm.last = sample);
        if (was_cold || sample.rate() > warm.fastest.rate()) warm.fastest = sample;
        const std::uint64_t fitting = operations_in(time, warm.fastest);
        if (fitting < 2 * operations || (!was_cold && sample.wall > time / 2)) return warm;
        operations = std::min(fitting, 32 * operations);
    }
}

std::uint64_t operations_in(Seconds time, const Sample& sample) {
    const Seconds each =
        std::max<Seconds>(sample.wall, std::chrono::nanoseconds(1)) / real(sample.operations);
    return static_cast<std::uint64_t>(std::max(std::round(time / each), 1.0));
}

}  // namespace wiregap
