#include "causes/cause.hpp"

const wiregap::Cause wiregap::causes::notifications{
    .id = "notifications",
    .layer = Layer::usage,
    .title = "Each transfer is followed by a notification.",
    .fix = "Notify once for several transfers.",
    .explain = [](const Change& change) -> std::optional<Step> {
        if (change.what != RungKind::notify) return std::nullopt;
        return notifications.step("notifications", "Each transfer is followed by a notification");
    },
};
