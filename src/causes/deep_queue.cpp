#include "causes/steps.hpp"

const wiregap::Cause wiregap::causes::deep_queue{
    .id = "deep-queue",
    .layer = Layer::usage,
    .title = "Fewer requests in flight are faster.",
    .fix = "Keep fewer requests outstanding.",
    .explain = [](const Change& change) -> std::optional<Step> {
        if (change.what != RungKind::depth || change.below.settings.depth < change.above.settings.depth)
            return std::nullopt;
        return other_depth(deep_queue, change);
    },
};
