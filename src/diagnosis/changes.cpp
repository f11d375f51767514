#include "diagnosis/changes.hpp"

#include <fmt/core.h>

#include <array>

#include "backend/libraries/libraries.hpp"
#include "diagnosis/moe_steps.hpp"
#include "workload/collective/work.hpp"

namespace wiregap {
namespace {

template <auto... options>
void adopt([[maybe_unused]] Request& so_far, [[maybe_unused]] const Request& wanted) {
    ((so_far.*options = wanted.*options), ...);
}

Step usage(const char* cause, std::string label, std::string evidence, std::string remedy) {
    return {Layer::usage, cause, std::move(label), std::move(evidence), std::move(remedy)};
}

Step size(const Plan& above, const Plan& below) {
    const std::string evidence =
        fmt::format("The size is {} instead of {}", text(below.size), text(above.size));
    if (below.size > above.size)
        return usage("large-messages", "size " + text(below.size), evidence,
                     fmt::format("Split transfers into requests of about {}.", text(above.size)));
    return usage("small-messages", "size " + text(below.size),
                 evidence + ", so the fixed cost of each operation weighs more",
                 "Move the same bytes in fewer, larger operations.");
}

Step blocks(const Plan& above, const Plan& below) {
    if (below.disk)
        return usage("random-access", "random", "The blocks come in a random order instead of in sequence",
                     "Lay the data out in the order in which it is used, or use larger blocks.");
    return usage("small-messages", fmt::format("{} blocks of {}", below.blocks, text(below.size)),
                 fmt::format("An operation is {} {} blocks of {} instead of one request of {}", below.blocks,
                             name(below.layout), text(below.size), text(above.size)),
                 "Merge the blocks: allocate them side by side, or pack them before the transfer.");
}

Step load(const Plan& above, const Plan& below) {
    const unsigned count = below.load.value_or(Load{}).concurrency;
    const Bytes now = below.size * below.blocks * count;
    const Bytes was = above.size * above.settings.depth * above.settings.qps * above.settings.threads;
    if (now >= was)
        return usage("small-messages", "one post each",
                     "Each operation is posted, signalled and timed on its own instead of in a list",
                     "Post several operations in one list, or make them larger.");
    return usage("shallow-queue", fmt::format("concurrency {}", count),
                 fmt::format("A concurrency of {} keeps {} in flight where the tuned queue keeps {}", count,
                             text(now), text(was)),
                 "Keep more operations in flight.");
}

Step shared_qp(const Plan& /*above*/, const Plan& below) {
    return usage("shared-queue-pair", "one shared queue pair",
                 fmt::format("{} threads share one queue pair and its locks", below.settings.threads),
                 "Give each thread its own queue pair and completion queue.");
}

Step qp_timeout(const Plan& above, const Plan& below) {
    return usage("qp-timeout", fmt::format("QP timeout {}", below.settings.qp_timeout),
                 fmt::format("The queue pair's timeout is {} instead of {}", below.settings.qp_timeout,
                             above.settings.qp_timeout),
                 fmt::format("Use a timeout of {}: one that is short sends again what was only queued.",
                             above.settings.qp_timeout));
}

Step pages(const Plan& /*above*/, const Plan& below) {
    return usage("page-size", fmt::format("huge pages {}", name(below.settings.huge_pages)),
                 "The buffers are not on transparent huge pages",
                 "Use transparent huge pages: madvise(MADV_HUGEPAGE).");
}

Step unpinned(const Plan& /*above*/, const Plan& /*below*/) {
    return {Layer::setup, "cpu-binding-numa", "not pinned",
            "The ranks and their memory may be anywhere, instead of near their NICs",
            "Give each rank cores of its own, on its NIC's NUMA node; see the launcher's binding options."};
}

Step library(const Plan& above, const Plan& below) {
    return {Layer::library, "library-overhead", below.transport,
            fmt::format("At the same size and depth, {} moves this much beside plain {}", below.transport,
                        above.transport),
            "Try a newer version of the library, and compare its protocols with UCX_PROTO_INFO=y."};
}

Step notifications(const Plan& /*above*/, const Plan& /*below*/) {
    return usage("notifications", "notifications", "Each transfer is followed by a notification",
                 "Notify once for several transfers.");
}

Step collectives_of(const Plan& /*above*/, const Plan& below) {
    const Library& library = find_library(below.library.value_or(""));
    return {
        Layer::library, "library-overhead", std::string(library.title),
        fmt::format("{} does the same work as wiregap on {}, {}", library.title, below.transport,
                    is_collective(below.workload) && !has_known_work(below) ? "with an algorithm of its own"
                                                                            : "at the same settings"),
        std::string(library.advice)};
}

Step algorithm(const Plan& above, const Plan& below) {
    const auto buffers = [](const Plan& plan) { return busiest_rank(work_of(plan).network) / plan.size; };
    const bool sends_more = buffers(below) > 1.02 * buffers(above) && below.workload != Workload::barrier;
    std::string evidence =
        sends_more ? fmt::format("{} sends {:.3g} buffers a rank where {:.3g} are enough",
                                 name(below.algorithm), buffers(below), buffers(above))
                   : fmt::format("{} sends no more than {}", name(below.algorithm), name(above.algorithm));
    if (below.algorithm == Algorithm::naive_ring) {
        evidence +=
            fmt::format(", {} does not overlap the sums with the transfers", sends_more ? "and" : "but");
    } else if (!sends_more) {
        evidence += ", but takes other steps, with other waits and sums";
    }
    return {Layer::algorithm, "algorithm-extra-bytes", std::string(name(below.algorithm)), evidence,
            above.algorithm == Algorithm::ring ? "Use a chunked ring."
                                               : fmt::format("Use {}.", name(above.algorithm))};
}

Step no_memory(const Plan& /*above*/, const Plan& /*below*/) {
    return usage("no-shared-memory", "no shared memory",
                 "Ranks of one node talk through their NICs instead of memory",
                 "Reduce or gather inside each node first, or run one rank on each.");
}

Step chunk(const Plan& above, const Plan& below) {
    if (below.moe)
        return {Layer::algorithm, "chunk-size",
                "chunks of " + counted(below.chunk.count / below.moe->row_bytes(), "token"),
                fmt::format("Chunks are {} instead of {}", rounded(below.chunk), rounded(above.chunk)),
                fmt::format("Use chunks of about {}.",
                            counted(above.chunk.count / below.moe->row_bytes(), "token"))};
    const bool is_whole = below.chunk == below.size;
    return {Layer::algorithm, "chunk-size", is_whole ? "one large request" : "chunks of " + text(below.chunk),
            fmt::format("Chunks are {} instead of {}", is_whole ? "the whole buffer" : text(below.chunk),
                        text(above.chunk)),
            fmt::format("Use chunks of about {}.", text(above.chunk))};
}

Step depth(const Plan& above, const Plan& below) {
    const unsigned was = above.settings.depth;
    const unsigned now = below.settings.depth;
    const Bytes each = is_collective(below.workload) ? below.chunk : below.size;
    return usage(now < was ? "shallow-queue" : "deep-queue", fmt::format("depth {}", now),
                 fmt::format("Depth {} keeps {} in flight where depth {} keeps {}", now, text(each * now),
                             was, text(each * was)),
                 fmt::format("Keep about {} requests outstanding{}.", was,
                             below.disk ? ", with an engine that has a queue or with more threads" : ""));
}

Step batch(const Plan& above, const Plan& below) {
    return usage("post-list-length", fmt::format("lists of {}", below.settings.batch),
                 fmt::format("Requests are posted and signalled {} at a time instead of {}",
                             below.settings.batch, above.settings.batch),
                 fmt::format("Post lists of about {}, and signal the last.", above.settings.batch));
}

Step streams(const Plan& above, const Plan& below) {
    const unsigned now = below.settings.qps * below.settings.threads;
    const bool fewer = now < above.settings.qps * above.settings.threads;
    if (below.disk)
        return usage(
            fewer ? "shallow-queue" : "too-many-streams", counted(now, "thread"),
            fmt::format("The run has {} instead of {}", counted(now, "thread"), above.settings.threads),
            fmt::format("Use about {}.", counted(above.settings.threads, "thread")));
    return usage(fewer ? "too-few-streams" : "too-many-streams", fmt::format("{} streams", now),
                 fmt::format("The run has {} instead of {}", describe_streams(below.settings),
                             describe_streams(above.settings)),
                 fewer ? "Use more queue pairs or threads." : "Use fewer queue pairs or threads.");
}

Step completion(const Plan& above, const Plan& below) {
    if (below.settings.completion == Completion::event)
        return usage("event-driven-completion", "event completion",
                     "The thread sleeps until a completion instead of polling",
                     "Poll for completions, or keep enough in flight to cover a wake-up.");
    return usage("busy-polling", "polling", "The thread polls, on a core that the transfer needs too",
                 fmt::format("Use {} completion.", name(above.settings.completion)));
}

Step registration(const Plan& /*above*/, const Plan& /*below*/) {
    return usage("registration-in-loop", "register each", "Memory is registered for every request",
                 "Register a pool once and reuse it.");
}

Step mtu(const Plan& /*above*/, const Plan& below) {
    const unsigned bytes = below.settings.mtu.value_or(0);
    return usage("mtu", fmt::format("path MTU {}", bytes),
                 fmt::format("The connection asks for an MTU of {}, less than the ports allow", bytes),
                 "Set path_mtu to the smaller of the two ports' active MTUs.");
}

Step inline_limit(const Plan& /*above*/, const Plan& below) {
    const unsigned bytes = below.settings.inline_bytes.value_or(0);
    if (bytes >= below.size.count)
        return usage("large-inline", fmt::format("inline to {} B", bytes),
                     "The CPU copies each message into its request",
                     "Send only messages of up to about 200 bytes inline.");
    return usage("no-inline", "not inline", "Small messages are fetched by the NIC instead of sent inline",
                 "Send small messages inline.");
}

Step strict_ordering(const Plan& /*above*/, const Plan& /*below*/) {
    return usage("relaxed-ordering", "strict ordering", "Memory is registered without PCIe relaxed ordering",
                 "Register bulk data with IBV_ACCESS_RELAXED_ORDERING.");
}

Step buffered(const Plan& /*above*/, const Plan& /*below*/) {
    return usage("buffered-io", "buffered", "The data passes through the page cache",
                 "Open the file with O_DIRECT.");
}

Step engine(const Plan& above, const Plan& below) {
    if (!below.disk)
        return usage("expandable-segments", "vmm", "The GPU memory is mapped from several chunks",
                     "Give the buffers that are sent an allocation of their own.");
    const Engine used = below.disk->engine;
    const std::string label(name(used));
    if (below.gpu && !takes_gpu_memory(used))
        return usage("read-and-copy", label + " and a copy",
                     "The data stops in host memory, and is copied from there",
                     "Use cuFile with GPUDirect Storage, or more requests in flight to hide the copies.");
    return {used <= Engine::uring ? Layer::usage : Layer::library,
            used <= Engine::uring ? "disk-engine" : "library-overhead", label,
            fmt::format("At the same size and depth, {}{} moves this much beside {} on host memory", label,
                        below.gpu ? " on GPU memory" : "", name(above.disk.value().engine)),
            "Compare the engines with bench --engine all."};
}

Step pageable(const Plan& /*above*/, const Plan& /*below*/) {
    return usage("pageable-host-memory", "pageable", "The host memory is pageable instead of pinned",
                 "Copy from a pool that is pinned once: cudaHostAlloc, or pin_memory=True in PyTorch.");
}

Step gpu_path(const Plan& /*above*/, const Plan& below) {
    const std::string label(name(below.gpu.value().path));
    return usage("gpu-path", label,
                 fmt::format("The way to GPU memory is {} instead of the first that works", label),
                 "Let the NIC, or the other GPU, reach the memory directly.");
}

constexpr std::array table{
    Choice{adopt<>, size},
    Choice{adopt<&Request::tokens>, batch_step},
    Choice{adopt<&Request::skew>, skew_step},
    Choice{adopt<&Request::blocks, &Request::layout, &Request::seed, &Request::access>, blocks},

    Choice{adopt<&Request::algorithm>, algorithm},
    Choice{adopt<&Request::shared_memory>, no_memory},
    Choice{adopt<&Request::chunk>, chunk},
    Choice{adopt<&Request::depth>, depth},
    Choice{adopt<&Request::batch>, batch},
    Choice{adopt<&Request::qps, &Request::threads>, streams},
    Choice{adopt<&Request::concurrency, &Request::vary>, load},
    Choice{adopt<&Request::shared_qp>, shared_qp},
    Choice{adopt<&Request::completion>, completion},
    Choice{adopt<&Request::registration>, registration},
    Choice{adopt<&Request::mtu>, mtu},
    Choice{adopt<&Request::inline_bytes>, inline_limit},
    Choice{adopt<&Request::relaxed_ordering>, strict_ordering},
    Choice{adopt<&Request::qp_timeout>, qp_timeout},
    Choice{adopt<&Request::huge_pages>, pages},

    Choice{adopt<&Request::engines, &Request::gpus, &Request::allocation>, engine},
    Choice{adopt<&Request::direct>, buffered},
    Choice{adopt<&Request::host_memory>, pageable},

    Choice{adopt<&Request::gpu_path>, gpu_path},
    Choice{adopt<&Request::transport>, library},
    Choice{adopt<&Request::notify>, notifications},
    Choice{adopt<&Request::library>, collectives_of},
    // Last, since a library's own threads may be what a binding starves.
    Choice{adopt<&Request::pin>, unpinned},
};

}  // namespace

std::span<const Choice> choices() { return table; }

std::string describe_streams(const Settings& settings) {
    return fmt::format("{} on {}", counted(std::size_t{settings.qps} * settings.threads, "connection"),
                       counted(settings.threads, "thread"));
}

}  // namespace wiregap
