#include "causes/cause.hpp"

namespace wiregap::causes {

const Cause notifications{
    .id = "notifications",
    .layer = Layer::usage,
    .title = "Each transfer is followed by a notification.",
    .fix = "Notify once for several transfers.",
    .explain = [](const Change& change) -> std::optional<Step> {
        if (change.what != RungKind::notify) return std::nullopt;
        return notifications.step("notifications", "Each transfer is followed by a notification");
    },
};

}  // namespace wiregap::causes
