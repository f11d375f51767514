#include "diagnosis/changes.hpp"

#include <fmt/core.h>

#include <array>

#include "ceiling/formulas.hpp"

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

Step algorithm(const Plan& /*above*/, const Plan& below) {
    const unsigned ranks = below.ranks();
    const std::string bytes = ranks == 2 ? "sends nothing extra between two ranks, but"
                                         : fmt::format("sends {} buffers a rank where {:.3g} are enough, and",
                                                       ranks - 1, allreduce_minimum(ranks));
    return {Layer::algorithm, "algorithm-extra-bytes", std::string(name(below.algorithm)),
            fmt::format("{} {} does not overlap the sums with the transfers", name(below.algorithm), bytes),
            "Use a chunked ring."};
}

Step chunk(const Plan& above, const Plan& below) {
    return {Layer::algorithm, "chunk-size", "chunks of " + text(below.chunk),
            fmt::format("Chunks are {} instead of {}", text(below.chunk), text(above.chunk)),
            fmt::format("Use chunks of about {}.", text(above.chunk))};
}

Step depth(const Plan& above, const Plan& below) {
    const unsigned was = above.settings.depth;
    const unsigned now = below.settings.depth;
    const Bytes each = is_point_to_point(below.workload) ? below.size : below.chunk;
    return usage(now < was ? "shallow-queue" : "deep-queue", fmt::format("depth {}", now),
                 fmt::format("Depth {} keeps {} in flight where depth {} keeps {}", now, text(each * now),
                             was, text(each * was)),
                 fmt::format("Keep about {} requests outstanding.", was));
}

Step batch(const Plan& above, const Plan& below) {
    return usage("post-list-length", fmt::format("lists of {}", below.settings.batch),
                 fmt::format("Requests are posted and signalled {} at a time instead of {}",
                             below.settings.batch, above.settings.batch),
                 fmt::format("Post lists of about {}, and signal the last.", above.settings.batch));
}

Step streams(const Plan& above, const Plan& below) {
    return usage("too-many-streams", fmt::format("{} streams", below.settings.qps * below.settings.threads),
                 fmt::format("The run has {} instead of {}", describe_streams(below.settings),
                             describe_streams(above.settings)),
                 "Use fewer queue pairs or threads.");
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

Step no_inline(const Plan& /*above*/, const Plan& /*below*/) {
    return usage("no-inline", "inline off", "Small messages are fetched by the NIC instead of sent inline",
                 "Send small messages inline.");
}

Step strict_ordering(const Plan& /*above*/, const Plan& /*below*/) {
    return usage("relaxed-ordering", "strict ordering", "Memory is registered without PCIe relaxed ordering",
                 "Register bulk data with IBV_ACCESS_RELAXED_ORDERING.");
}

constexpr std::array table{
    Choice{adopt<>, size},
    Choice{adopt<&Request::algorithm>, algorithm},
    Choice{adopt<&Request::chunk>, chunk},
    Choice{adopt<&Request::depth>, depth},
    Choice{adopt<&Request::batch>, batch},
    Choice{adopt<&Request::qps, &Request::threads>, streams},
    Choice{adopt<&Request::completion>, completion},
    Choice{adopt<&Request::registration>, registration},
    Choice{adopt<&Request::mtu>, mtu},
    Choice{adopt<&Request::use_inline>, no_inline},
    Choice{adopt<&Request::relaxed_ordering>, strict_ordering},
};

}  // namespace

std::span<const Choice> choices() { return table; }

std::string describe_streams(const Settings& settings) {
    const auto counted = [](unsigned count, const char* noun) {
        return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
    };
    return fmt::format("{} on {}", counted(settings.qps * settings.threads, "connection"),
                       counted(settings.threads, "thread"));
}

}  // namespace wiregap
