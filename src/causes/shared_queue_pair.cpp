#include "causes/cause.hpp"

const wiregap::Cause wiregap::causes::shared_queue_pair{
    .id = "shared-queue-pair",
    .layer = Layer::usage,
    .title = "Threads wait for the locks of one queue pair.",
    .fix = "Give each thread its own queue pair and completion queue.",
    .explain = [](const Change& change) -> std::optional<Step> {
        if (change.what != RungKind::shared_qp) return std::nullopt;
        return shared_queue_pair.step(
            "one shared queue pair",
            fmt::format("{} threads share one queue pair and its locks", change.below.settings.threads));
    },
};
