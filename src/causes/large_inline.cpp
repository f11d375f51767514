#include "causes/cause.hpp"

const wiregap::Cause wiregap::causes::large_inline{
    .id = "large-inline",
    .layer = Layer::usage,
    .title = "The CPU copies large messages into their requests.",
    .fix = "Send only messages of up to about 200 bytes inline.",
    .explain = [](const Change& change) -> std::optional<Step> {
        const unsigned limit = change.below.settings.inline_bytes.value_or(0);
        if (change.what != RungKind::inline_bytes || limit < change.below.size.count) return std::nullopt;
        return large_inline.step(fmt::format("inline to {} B", limit),
                                 "The CPU copies each message into its request");
    },
};
