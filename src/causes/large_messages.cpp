#include "causes/cause.hpp"

const wiregap::Cause wiregap::causes::large_messages{
    .id = "large-messages",
    .layer = Layer::usage,
    .title = "Smaller requests move the same bytes faster.",
    .fix = "Split large transfers into several requests.",
    .explain = [](const Change& change) -> std::optional<Step> {
        if (change.what != RungKind::size || change.below.size <= change.above.size) return std::nullopt;
        const std::string was = text(change.above.size), now = text(change.below.size);
        return large_messages.step("size " + now, fmt::format("The size is {} instead of {}", now, was),
                                   fmt::format("Split transfers into requests of about {}.", was));
    },
};
