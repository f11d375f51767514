#include "causes/cause.hpp"

const wiregap::Cause wiregap::causes::random_access{
    .id = "random-access",
    .layer = Layer::usage,
    .title = "A file is read or written out of order.",
    .fix = "Lay the data out in the order in which it is used, or use larger blocks.",
    .explain = [](const Change& change) -> std::optional<Step> {
        if (change.what != RungKind::blocks || !change.below.disk) return std::nullopt;
        return random_access.step("random", "The blocks come in a random order instead of in sequence");
    },
};
