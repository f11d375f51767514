#include "plan/refusals.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "backend/libraries/libraries.hpp"
#include "plan/planner.hpp"
#include "workload/collective/work.hpp"
#include "workload/session.hpp"

namespace wiregap {
namespace {

class Options {
public:
    explicit Options(const Request& request) : terms_(terms_of(request)) {
        if (request.gid_index) terms_["--gid-index"];
        if (!request.devices.empty()) terms_["--device"];
        if (request.file) terms_["--file"];
        // These ask for nothing that is not so anyway.
        const Terms neutral{{"--register", "once"},  {"--completion", "poll"}, {"--threads", "1"},
                            {"--qps", "1"},          {"--rails", "1"},         {"--inline", "0"},
                            {"--huge-pages", "auto"}};
        for (const auto& [option, value] : neutral)
            if (terms_.contains(option) && terms_[option] == value) terms_.erase(option);
    }

    void allow_only(bool allowed, std::initializer_list<const char*> options, std::string_view where) const {
        for (const char* option : options)
            if (!allowed && terms_.contains(option))
                throw UsageError(fmt::format("{} applies only to {}", option, where));
    }

private:
    Terms terms_;
};

void check_pairs(const Request& request, unsigned ranks) {
    if (request.pairs.empty() && ranks % 2 != 0)
        throw UsageError(
            fmt::format("{} runs between pairs of ranks; give an even number of ranks, or --pairs",
                        name(request.workload)));
    const std::vector<Edge> pairs = edges_of(request, ranks);
    for (const Edge pair : pairs) {
        if (pair.from >= ranks || pair.to >= ranks || pair.from == pair.to)
            throw UsageError(fmt::format("--pairs: {}:{} must be two different ranks from 0 to {}", pair.from,
                                         pair.to, ranks - 1));
        if (std::ranges::count(pairs, pair.from, &Edge::from) > 1 ||
            std::ranges::count(pairs, pair.to, &Edge::to) > 1)
            throw UsageError("--pairs: a rank may send to one rank and receive from one");
        if (request.workload == Workload::pingpong && std::ranges::count(pairs, pair.from, &Edge::to) != 0)
            throw UsageError("--pairs: in pingpong a rank may be in one pair");
    }
}

void check_collective(const Request& request, unsigned ranks) {
    const Element element = request.element.value_or(Element::f32);
    if (request.chunk && request.chunk->count % width_of(element) != 0)
        throw UsageError(fmt::format("--chunk: {} is not a whole number of elements; {} takes {} bytes",
                                     text(*request.chunk), name(element), width_of(element)));
    if (request.root >= ranks)
        throw UsageError(fmt::format("--root: {} is not a rank from 0 to {}", *request.root, ranks - 1));
    if (ranks == 1 && request.command == Command::diagnose)
        throw UsageError("one rank has no path to diagnose; give 2 or more");

    const std::vector<Algorithm> algorithms = algorithms_of(request.workload);
    if (!request.algorithm || std::ranges::count(algorithms, request.algorithm) != 0) return;
    std::string valid = "auto";
    for (const Algorithm algorithm : algorithms) valid.append(", ").append(name(algorithm));
    throw UsageError(fmt::format("--algo: {} has no {}; it has {}", name(request.workload),
                                 name(*request.algorithm), valid));
}

void check_moe_options(const Request& request, const Options& options, unsigned ranks) {
    if (!request.sizes.empty()) throw UsageError("moe has no --size; give --tokens and --hidden");
    options.allow_only(false, {"--algo", "--op", "--root", "--in-place"},
                       "the other collectives, not to moe");
    if (request.command == Command::diagnose && !request.chunks.empty())
        throw UsageError("diagnose takes one chunk size; bench takes a sweep");
    if (ranks == 1 && request.command == Command::diagnose)
        throw UsageError("one rank has no path to diagnose; give 2 or more");
    options.allow_only(request.mode == MoeMode::low_latency || request.shared_memory.value_or(true),
                       {"--shared-memory"}, "low-latency mode: normal mode forwards through it");
    // The nodes are known only once the ranks are placed.
    Moe moe = moe_of(request, ranks, 1);
    moe.groups = 1;
    check_shape(moe, ranks, 1);
}

void check_rails(const Request& request, const Options& options) {
    options.allow_only(!request.library, {"--rails"},
                       "wiregap's own code: a library chooses its NICs itself");
    options.allow_only(
        request.workload != Workload::sum && !is_in_times(request.workload) && !request.shared_qp,
        {"--rails"}, "workloads with several connections to a peer");
    const bool streams = is_stream(request.workload);
    const unsigned rails = request.rails.value_or(1);
    if (const unsigned lanes = (streams ? request.threads : request.qps).value_or(rails); lanes % rails != 0)
        throw UsageError(
            fmt::format("{} {} do not divide among {} rails", streams ? "--threads" : "--qps", lanes, rails));
    if (request.concurrency && rails > request.concurrency)
        throw UsageError(
            fmt::format("--rails {} is more than --concurrency {}", rails, *request.concurrency));
}

void check_local(const Request& request, const Options& options, unsigned ranks) {
    options.allow_only(
        false,
        {"--transport", "--library",       "--nodes",     "--qps",      "--completion", "--register",
         "--mtu",       "--inline",        "--tclass",    "--sl",       "--qp-timeout", "--relaxed-ordering",
         "--gid-index", "--device",        "--link-rate", "--gpu-path", "--span",       "--batch",
         "--blocks",    "--bidirectional", "--notify",    "--rails"},
        fmt::format("workloads between ranks, not to {}", name(request.workload)));
    options.allow_only(is_disk(request.workload), {"--depth", "--threads"},
                       "workloads with a queue, not to copy");
    options.allow_only(request.copies.empty() || std::ranges::count(request.copies, CopyKind::peer) != 0,
                       {"--peer"}, "--direction peer");
    options.allow_only(
        request.copies.empty() ? !request.peer : std::ranges::any_of(request.copies, touches_host),
        {"--host-memory"}, "--direction h2d, d2h and both");
    if (request.command == Command::diagnose &&
        (request.all_engines || request.engines.size() > 1 || request.copies.size() > 1))
        throw UsageError("diagnose takes one engine or direction; bench takes several");
    if (!is_disk(request.workload)) return;
    if (request.depth > 1U && !request.all_engines && !request.engines.empty() &&
        std::ranges::all_of(request.engines, blocks_its_thread))
        throw UsageError(
            fmt::format("--depth: the {} engine has one request in flight on a thread; give --threads",
                        name(request.engines[0])));
    const Bytes largest =
        std::max(request.sizes.empty() ? default_size(request.workload) : request.sizes.back(), 4_KiB);
    if (largest > 1024_MiB) throw UsageError("--size: a request to a file may have at most 1 GiB");
    if (request.file_size && *request.file_size < largest * request.threads.value_or(1) * ranks)
        throw UsageError(
            fmt::format("--file-size {} is too short: it needs {}, one request for each thread and rank",
                        text(*request.file_size), text(largest * request.threads.value_or(1) * ranks)));
}

const char* less_of(const Plan& plan) { return plan.moe ? "fewer --tokens" : "a smaller --size"; }

void check_gpu_memory(const Plan& plan, const Cluster& cluster, const std::vector<Bytes>& needs) {
    std::map<const Gpu*, Bytes> sums;
    for (unsigned rank = 0; rank < plan.ranks(); ++rank) {
        const auto number = plan.gpu_of(rank);
        if (!number) continue;
        const Gpu& gpu = cluster.gpu(rank, *number);
        const Bytes sum = sums[&gpu] =
            sums[&gpu] + needs[rank] * (plan.copy && plan.copy->kind == CopyKind::within ? 2 : 1);
        if (gpu.free_memory != Bytes{} && sum > gpu.free_memory)
            throw UsageError(fmt::format("{} needs {} on {}, which has {} free; give {}", describe(plan),
                                         rounded(sum), cluster.describe(rank, gpu.name),
                                         rounded(gpu.free_memory), less_of(plan)));
    }
}

}  // namespace

void check_request(const Request& request, unsigned ranks) {
    const Options options(request);
    const Workload workload = request.workload;
    const bool pairs = is_point_to_point(workload);
    options.allow_only(workload != Workload::moe, {"--library"}, "the other workloads: no library has moe");
    if (request.library)
        find_library(*request.library).check(request, terms_of(request), request.transport.value_or(""));
    options.allow_only(
        workload == Workload::moe,
        {"--phase", "--mode", "--tokens", "--hidden", "--experts", "--topk", "--groups", "--skew"}, "moe");
    if (workload != Workload::moe && !request.chunks.empty())
        throw UsageError("--chunk takes a sweep only in moe");
    check_rails(request, options);
    if (request.nodes > ranks)
        throw UsageError(fmt::format("--nodes {} is more than the {} ranks", *request.nodes, ranks));
    options.allow_only(!pairs && !is_local(workload),
                       {"--algo", "--chunk", "--dtype", "--op", "--root", "--in-place", "--shared-memory"},
                       "collectives");
    options.allow_only(pairs, {"--pairs"}, "write, read, send and pingpong");
    options.allow_only(workload == Workload::copy, {"--direction", "--host-memory", "--peer"}, "copy");
    options.allow_only(is_disk(workload), {"--file", "--file-size", "--engine", "--access", "--direct"},
                       "disk-read and disk-write");
    if (is_local(workload)) check_local(request, options, ranks);
    if (request.strict && request.gpu_path == GpuPath::staged)
        throw UsageError("give --strict or --gpu-path staged, not both");
    if (request.memory.size() > ranks)
        throw UsageError(
            fmt::format("--memory has {} entries, for {}", request.memory.size(), counted(ranks, "rank")));
    options.allow_only(is_stream(workload), {"--span", "--batch", "--blocks", "--bidirectional", "--notify"},
                       "write, read and send");
    options.allow_only(is_stream(workload) || is_disk(workload), {"--threads"},
                       "write, read and send, and to disks");
    options.allow_only(workload != Workload::pingpong, {"--depth", "--qps"},
                       "workloads with more than one message in flight, not to pingpong");
    options.allow_only(workload == Workload::write || workload == Workload::read, {"--concurrency"},
                       "write and read");
    options.allow_only(request.concurrency.has_value(), {"--vary", "--alternate", "--shared-qp"},
                       "a load test; give --concurrency N too");
    options.allow_only(!request.concurrency, {"--depth", "--batch", "--qps"},
                       "a stream of requests; --concurrency and --threads shape a load test");
    options.allow_only(request.blocks.has_value(), {"--layout"}, "scattered transfers; give --blocks N too");
    options.allow_only(
        request.blocks || request.vary || request.access == Access::random || workload == Workload::moe,
        {"--seed"}, "moe, --blocks, --vary and --access random");
    options.allow_only(workload != Workload::read || request.alternate, {"--inline"},
                       "write and send: a read carries no data out");
    options.allow_only(!request.shared_qp, {"--completion"},
                       "a queue pair for each thread; with --shared-qp, threads poll");
    options.allow_only(request.command == Command::bench, {"--alternate"},
                       "bench; diagnose write and read one at a time");
    if (request.transport) {
        const Transport& named = transport_of(*request.transport);
        check_transport_options(request, named, named.is_library ? transport_of(rdma_transport) : named);
    }

    if (request.batch && request.depth && *request.batch > *request.depth)
        throw UsageError(fmt::format("--batch {} is more than --depth {}", *request.batch, *request.depth));
    if (request.concurrency && request.threads > request.concurrency)
        throw UsageError(fmt::format(
            "--threads {} is more than --concurrency {}, which counts the operations of all threads",
            *request.threads, *request.concurrency));
    if (workload == Workload::moe) return check_moe_options(request, options, ranks);
    if (!is_local(workload)) pairs ? check_pairs(request, ranks) : check_collective(request, ranks);
}

void check_gpu_options(const Request& request) {
    const Options options(request);
    const bool has_gpus = !request.gpus.empty();
    options.allow_only(has_gpus, {"--alloc", "--gpu-path"}, "GPU memory; give --memory cuda");
    options.allow_only(!has_gpus, {"--inline"}, "host memory: the CPU cannot copy from a GPU into a request");
    if (!has_gpus && request.workload == Workload::copy)
        throw UsageError("copy needs a GPU; leave out --memory host");
    if (has_gpus && request.library && !library_of(request.library).runs_on_gpu_streams)
        throw UsageError(fmt::format("--library {} runs on host memory only", *request.library));
}

void check_transport_options(const Request& request, const Transport& transport, const Transport& native) {
    const Options options(request);
    const auto only = [&](const char* valid) {
        return fmt::format("{}, and the transport is {}", valid, transport.name);
    };
    options.allow_only(
        transport.has_queue_pairs,
        {"--mtu", "--register", "--inline", "--relaxed-ordering", "--qp-timeout", "--shared-qp", "--rails"},
        only("verbs"));
    options.allow_only(native.has_queue_pairs, {"--gid-index", "--tclass", "--sl"},
                       fmt::format("RDMA ports, and the path is {}", native.name));
    if (!transport.has_queue_pairs &&
        (request.gpu_path == GpuPath::dma_buf || request.gpu_path == GpuPath::peermem))
        throw UsageError(
            fmt::format("--gpu-path {} applies only to {}", name(*request.gpu_path), only("verbs")));
    options.allow_only(transport.has_events, {"--completion"}, only("verbs and tcp"));
    options.allow_only(transport.has_notifications, {"--notify"}, only("nixl"));
    options.allow_only(!transport.is_library, {"--huge-pages"}, only("verbs, tcp and shm"));
}

void check_size(const Plan& plan) {
    const Library& library = find_library(plan.library.value_or(""));
    if (plan.size > library.largest(plan))
        throw UsageError(fmt::format("{} is too large for {} of {} here; give at most {} bytes",
                                     text(plan.size), name(plan.workload), library.title,
                                     library.largest(plan).count));
}

void check_memory(const Plan& plan, const Cluster& cluster) {
    const std::vector<Bytes> staged = work_of(plan).staged;
    const std::string what = describe(plan);
    std::map<std::string, Bytes> needed;
    std::vector<Bytes> needs(plan.ranks());
    for (unsigned rank = 0; rank < plan.ranks(); ++rank) {
        if (!takes_part(plan, rank)) continue;
        const Bytes each = needs[rank] =
            memory_needed(plan, rank) + staged[rank] * plan.settings.qps * 2 * plan.settings.depth;
        const bool has_twin = plan.disk || (plan.copy && touches_host(plan.copy->kind));
        if (plan.gpu_of(rank) && !has_twin) continue;
        const Host& host = cluster.host_of(rank);
        needed[host.machine] = needed[host.machine] + each;
        // Each rail of a collective registers it all.
        const Bytes locked = each * (is_collective(plan.workload) ? plan.rails() : 1);
        const std::optional<Bytes> lockable = cluster.ranks[rank].lockable;
        if (transport_of(cluster).has_queue_pairs && plan.workload != Workload::sum && lockable &&
            locked > *lockable)
            throw UsageError(
                fmt::format("{} registers {} on rank {}, whose memlock limit is {}; raise it with ulimit -l, "
                            "or give {}",
                            what, rounded(locked), rank, text(*lockable), less_of(plan)));
    }
    check_gpu_memory(plan, cluster, needs);
    for (const Host& host : cluster.hosts)
        if (host.free_memory != Bytes{} && needed[host.machine] > host.free_memory)
            throw UsageError(fmt::format("{} needs {} of memory on {}, which has {} free; give {}", what,
                                         rounded(needed[host.machine]), host.name, rounded(host.free_memory),
                                         less_of(plan)));
}

}  // namespace wiregap
