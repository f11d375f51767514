#include "causes/cause.hpp"

const wiregap::Cause wiregap::causes::expandable_segments{
    .id = "expandable-segments",
    .layer = Layer::usage,
    .title = "GPU memory is mapped from several chunks.",
    .fix = "Give the buffers that are sent an allocation of their own.",
    .explain = [](const Change& change) -> std::optional<Step> {
        if (change.what != RungKind::engine || change.below.disk) return std::nullopt;
        return expandable_segments.step("vmm", "The GPU memory is mapped from several chunks");
    },
};
