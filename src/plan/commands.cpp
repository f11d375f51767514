#include "plan/commands.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "backend/libraries/device_variables.hpp"
#include "model/collectives.hpp"
#include "options/table.hpp"
#include "plan/planner.hpp"
#include "plan/rails.hpp"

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
    // Without --device, the user's variables would choose. But if the library chose freely, it must do so
    // again.
    if (has_device_variable(users_network_variables()))
        is_default = library_of(plan.library).chooses_its_path && !plan.steers;
    // A library that is given no device takes shared memory, and does not open tcp.
    const bool could_stray = plan.transport == cluster.library && !transport_of(cluster).shares_memory &&
                             (cluster.hosts.size() == 1 || transport_of(cluster).uses_sockets);
    // The same request finds the same rails again, and their ports differ from host to host.
    if (cluster.rails_apart && is_collective(plan.workload)) return "";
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

Request request_for_the_work_of(const Plan& plan, const Cluster& cluster) {
    Request request;
    request.workload = plan.workload;
    if (!is_local(plan.workload) && (!library_of(plan.library).chooses_its_path || plan.steers))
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
    const bool has_devices = !transport_of(plan).shares_memory && !is_local(plan.workload);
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
    // The order matters, since the default of each may depend on those before it.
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
    if (has_devices && (plan.settings.traffic_class != 0 || cluster.traffic_class != 0))
        request.traffic_class = plan.settings.traffic_class;
    Settings otherwise = bench_would().settings;
    for (const Option& option : option_table())
        if (option.setting.recover != nullptr && option.setting.recover(request, plan.settings, otherwise))
            otherwise = bench_would().settings;
    for (const auto& [option, value] : terms_of(request))
        if (option.starts_with("--") && option != "--budget")
            command += " " + option + (value == "given" ? "" : " " + value);
    if (const auto provider = record.request.find("--provider");
        provider != record.request.end() && transport_of(plan).has_providers)
        command += " --provider " + shell_word(provider->second);
    std::string unset, assigned;
    for (const auto& [variable, value] : plan.variables)
        (value.empty() ? unset : assigned) +=
            value.empty() ? fmt::format("-u {} ", variable) : fmt::format("{}={} ", variable, value);
    if (!plan.variables.empty()) command.insert(0, "env " + unset + assigned);
    if (!plan.groups.empty()) return command + "  # on each group of nodes alone";
    return record.launcher ? fmt::format("{}  # under {}, as this run was", command, *record.launcher)
                           : command;
}

}  // namespace wiregap
