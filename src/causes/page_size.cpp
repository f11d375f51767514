#include "causes/cause.hpp"

const wiregap::Cause wiregap::causes::page_size{
    .id = "page-size",
    .layer = Layer::usage,
    .title = "The buffers are not on transparent huge pages.",
    .fix = "Use transparent huge pages: madvise(MADV_HUGEPAGE).",
    .explain = [](const Change& change) -> std::optional<Step> {
        if (change.what != RungKind::huge_pages) return std::nullopt;
        return page_size.step(fmt::format("huge pages {}", name(change.below.settings.huge_pages)),
                              "The buffers are not on transparent huge pages");
    },
};
