#include "causes/cause.hpp"

const wiregap::Cause wiregap::causes::moe_batch{
    .id = "moe-batch",
    .layer = Layer::accounting,
    .title = "The model's batch is too small to fill the links.",
    .explain = [](const Change& change) -> std::optional<Step> {
        if (change.what != RungKind::tokens || !change.below.moe) return std::nullopt;
        const unsigned now = change.below.moe->tokens;
        return moe_batch.step(counted(now, "token"),
                              fmt::format("With {} tokens instead of {}, the start and the end of an "
                                          "exchange weigh more, and chance spreads them less evenly",
                                          now, change.above.moe.value().tokens));
    },
};
