#include "causes/cause.hpp"

const wiregap::Cause wiregap::causes::too_many_streams{
    .id = "too-many-streams",
    .layer = Layer::usage,
    .title = "Fewer queue pairs, connections or threads are faster.",
    .fix = "Use fewer queue pairs or threads.",
    .explain = [](const Change& change) -> std::optional<Step> {
        if (change.what != RungKind::streams || streams_of(change.below) < streams_of(change.above))
            return std::nullopt;
        return too_many_streams.step(
            counted(streams_of(change.below), change.below.disk ? "thread" : "stream"),
            fmt::format("The run has {} instead of {}", describe_streams(change.below),
                        describe_streams(change.above)),
            fmt::format("Use about {}.", describe_streams(change.above)));
    },
};
