#include "causes/steps.hpp"

const wiregap::Cause wiregap::causes::moe_skew{
    .id = "moe-skew",
    .layer = Layer::accounting,
    .title = "Skewed routing adds nothing to the busiest link.",
    .explain = [](const Change& change) -> std::optional<Step> {
        if (change.what != RungKind::skew || !change.below.moe ||
            growth_of_busiest_link(change.above, change.below) >= threshold::more_bytes)
            return std::nullopt;
        return moe_skew.step(fmt::format("skew {:g}", change.below.moe->skew),
                             "The skew adds no bytes to the busiest rank's link");
    },
};
