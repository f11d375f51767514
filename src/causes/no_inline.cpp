#include "causes/cause.hpp"

const wiregap::Cause wiregap::causes::no_inline{
    .id = "no-inline",
    .layer = Layer::usage,
    .title = "Small messages are not sent inline.",
    .fix = "Send small messages inline.",
    .explain = [](const Change& change) -> std::optional<Step> {
        if (change.what != RungKind::inline_bytes ||
            change.below.settings.inline_bytes >= change.below.size.count)
            return std::nullopt;
        return no_inline.step("not inline", "Small messages are fetched by the NIC instead of sent inline");
    },
};
