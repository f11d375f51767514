#include "causes/cause.hpp"

const wiregap::Cause wiregap::causes::busy_polling{
    .id = "busy-polling",
    .layer = Layer::usage,
    .title = "A thread polls on a core that the transfer needs.",
    .fix = "Use event completion.",
    .explain = [](const Change& change) -> std::optional<Step> {
        if (change.what != RungKind::completion || change.below.settings.completion != Completion::poll)
            return std::nullopt;
        return busy_polling.step("polling", "The thread polls, on a core that the transfer needs too");
    },
};
