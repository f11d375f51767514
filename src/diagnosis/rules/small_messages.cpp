#include <fmt/core.h>

#include <algorithm>

#include "diagnosis/evidence.hpp"
#include "diagnosis/rules/rule.hpp"

namespace wiregap {
namespace {

Ruling small_messages_in(const Record& record) {
    const Report* subject = subject_of(record);
    if (subject == nullptr || size_of(*subject).count == 0) return Unknown{};
    const Row& best = *subject->best();
    const Bytes size = size_of(*subject);
    if (size > (is_collective(*subject) ? 16_MiB : 64_KiB) ||
        (best.ceiling && *best.ceiling / rate_of(*subject) < 1.25))
        return Clear{};
    const double posting = best.extra("post_seconds").value_or(0);
    if (const double moving = best.extra("transfer_seconds").value_or(0); posting > moving)
        return note(fmt::format("Posting blocks of {} takes {:.0f}% of the time.", text(size),
                                100 * posting / (posting + moving)));
    const auto half = std::ranges::find(subject->rows, size / 2, &Row::bytes);
    const bool is_last =
        std::ranges::none_of(subject->rows, [&](const Row& row) { return row.bytes > size; });
    if (half != subject->rows.end() && is_last && half->rate < rate_of(*subject) / 1.25)
        return note(fmt::format("{} ends at {}, where the rate still grows with the size.", subject->source,
                                text(size)));
    if (half == subject->rows.end() && size <= 4_KiB && best.ceiling)
        return note(fmt::format("{} ran only messages of {}, which seldom fill a link.", subject->source,
                                text(size)));
    return half == subject->rows.end() ? Ruling(Unknown{}) : Clear{};
}

}  // namespace

extern const Rule small_messages{
    .id = "small-messages",
    .layer = Layer::usage,
    .title = "The fixed cost of each operation outweighs its bytes.",
    .signal =
        "A sweep ends at a small size while the rate still grows with it, or nixlbench spends most of its "
        "time posting small blocks.",
    .quiet =
        "Low rates at the small end of a sweep are normal. Size alone says nothing: 16 KiB messages can fill "
        "400 Gb/s.",
    .fix =
        "Send the same bytes in fewer, larger operations: merge adjacent ranges, fuse collectives, post "
        "lists.",
    .of_a_text = small_messages_in,
};

}  // namespace wiregap
