#include "causes/cause.hpp"

const wiregap::Cause wiregap::causes::buffered_io{
    .id = "buffered-io",
    .layer = Layer::usage,
    .title = "A file goes through the page cache.",
    .fix = "Open the file with O_DIRECT.",
    .explain = [](const Change& change) -> std::optional<Step> {
        if (change.what != RungKind::direct_io) return std::nullopt;
        return buffered_io.step("buffered", "The data passes through the page cache");
    },
};
