#include "causes/cause.hpp"

const wiregap::Cause wiregap::causes::no_shared_memory{
    .id = "no-shared-memory",
    .layer = Layer::usage,
    .title = "Ranks of one node talk through their NICs.",
    .fix = "Reduce or gather inside each node first, or run one rank on each.",
    .explain = [](const Change& change) -> std::optional<Step> {
        if (change.what != RungKind::shared_memory) return std::nullopt;
        return no_shared_memory.step("no shared memory",
                                     "Ranks of one node talk through their NICs instead of memory");
    },
};
