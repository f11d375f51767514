#include "causes/cause.hpp"

const wiregap::Cause wiregap::causes::qp_timeout{
    .id = "qp-timeout",
    .layer = Layer::usage,
    .title = "The retry timer fires on requests that are only queued.",
    .fix = "Use a longer timeout: one that is short sends again what was only queued.",
    .explain = [](const Change& change) -> std::optional<Step> {
        if (change.what != RungKind::qp_timeout) return std::nullopt;
        const unsigned was = change.above.settings.qp_timeout, now = change.below.settings.qp_timeout;
        return qp_timeout.step(
            fmt::format("QP timeout {}", now),
            fmt::format("The queue pair's timeout is {} instead of {}", now, was),
            fmt::format("Use a timeout of {}: one that is short sends again what was only queued.", was));
    },
};
