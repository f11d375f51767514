#include "causes/steps.hpp"

namespace wiregap::causes {

static Result shallow_queue_in(const Record& record) {
    const Report* subject = subject_of(record);
    if (subject == nullptr || !subject->number("depth")) return Unknown{};
    const double depth =
        std::min(subject->number("depth").value_or(1), subject->number("outstanding_reads").value_or(1e9));
    const double in_flight = depth * subject->number("qps").value_or(1) * real(size_of(*subject).count);
    if (depth >= threshold::enough_depth || in_flight >= real(threshold::enough_in_flight.count) ||
        is_near_its_ceiling(*subject))
        return Clear{};
    return note(fmt::format("perftest kept only {:g} of {} in flight on a queue pair.", depth,
                            text(size_of(*subject))));
}

Step other_depth(const Cause& cause, const Change& change) {
    const Plan& below = change.below;
    const unsigned was = change.above.settings.depth, now = below.settings.depth;
    const Bytes each = is_collective(below.workload) ? below.chunk : below.size;
    return cause.step(
        fmt::format("depth {}", now),
        fmt::format("Depth {} keeps {} in flight where depth {} keeps {}", now, text(each * now), was,
                    text(each * was)),
        fmt::format("Keep about {} requests outstanding{}.", was,
                    below.disk ? ", with an engine that has a queue or with more threads" : ""));
}

const Cause shallow_queue{
    .id = "shallow-queue",
    .layer = Layer::usage,
    .commonness = 39,
    .title = "Too little data is in flight to fill the link or the drive.",
    .signal =
        "perftest ran with under 256 KiB in flight, or with one or two outstanding reads. In a diagnosis: "
        "the same requests are faster on a deeper queue.",
    .quiet =
        "One request in flight is enough for very large messages, and a run that reached its ceiling had "
        "enough.",
    .fix =
        "Keep more requests in flight: perftest's -t 128, and -o 16 for reads; for a file, io_uring or more "
        "threads.",
    .check = shallow_queue_in,
    .explain = [](const Change& change) -> std::optional<Step> {
        const Plan &above = change.above, &below = change.below;
        if (change.what == RungKind::depth && below.settings.depth < above.settings.depth)
            return other_depth(shallow_queue, change);
        if (change.what == RungKind::streams && below.disk && streams_of(below) < streams_of(above))
            return shallow_queue.step(
                describe_streams(below),
                fmt::format("The run has {} instead of {}", describe_streams(below), describe_streams(above)),
                fmt::format("Use about {}.", describe_streams(above)));
        if (change.what != RungKind::load || bytes_in_flight(below) >= bytes_in_flight(above))
            return std::nullopt;
        const unsigned count = below.load.value_or(Load{}).concurrency;
        return shallow_queue.step(
            fmt::format("concurrency {}", count),
            fmt::format("A concurrency of {} keeps {} in flight where the tuned queue keeps {}", count,
                        text(bytes_in_flight(below)), text(bytes_in_flight(above))),
            "Keep more operations in flight.");
    },
};

}  // namespace wiregap::causes
