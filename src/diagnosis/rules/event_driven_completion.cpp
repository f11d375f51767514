#include <fmt/core.h>

#include "diagnosis/evidence.hpp"
#include "diagnosis/rules/rule.hpp"

namespace wiregap {
namespace {

Ruling event_driven_completion_in(const Record& record) {
    const Report* subject = subject_of(record);
    if (subject == nullptr || !subject->settings.contains("completion")) return Unknown{};
    if (subject->setting("completion") != "event") return Clear{};
    if (size_of(*subject) >= 1_MiB) return Unknown{};
    return note(fmt::format("{} waits for completion events, which adds a wake-up to messages of {}.",
                            subject->source, text(size_of(*subject))));
}

}  // namespace

extern const Rule event_driven_completion{
    .id = "event-driven-completion",
    .layer = Layer::usage,
    .title = "The program sleeps until each completion, and does not poll.",
    .signal =
        "perftest ran with -e, or Gloo over verbs without --sync and --busy-poll, at a size where a wake-up "
        "may matter.",
    .quiet = "Events are a deliberate way to save a core, and cost little with messages of 1 MiB or more.",
    .fix = "Poll. wiregap diagnose --completion event measures what it costs.",
    .of_a_text = event_driven_completion_in,
};

}  // namespace wiregap
