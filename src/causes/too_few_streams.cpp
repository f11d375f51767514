#include "causes/cause.hpp"

const wiregap::Cause wiregap::causes::too_few_streams{
    .id = "too-few-streams",
    .layer = Layer::usage,
    .title = "More queue pairs, connections or threads are faster.",
    .fix = "Use more queue pairs or threads.",
    .explain = [](const Change& change) -> std::optional<Step> {
        if (change.what != RungKind::streams || change.below.disk ||
            streams_of(change.below) >= streams_of(change.above))
            return std::nullopt;
        return too_few_streams.step(
            counted(streams_of(change.below), "stream"),
            fmt::format("The run has {} instead of {}", describe_streams(change.below),
                        describe_streams(change.above)));
    },
};
