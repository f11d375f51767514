#include "causes/cause.hpp"

const wiregap::Cause wiregap::causes::no_warmup{
    .id = "no-warmup",
    .layer = Layer::accounting,
    .commonness = 21,
    .title = "The cost of setting up falls inside a timed trial.",
    .signal = "The first trial is slower than all that follow, or nccl-tests ran with no warm-up.",
    .quiet = "A cold start is a real cost for a transfer that happens once.",
    .fix = "Leave the first trial out, or warm up before the clock starts.",
    .check = [](const Record& record) -> Result {
        const Report* subject = subject_of(record);
        if (subject == nullptr) return Unknown{};
        ByteRate slowest = rate_of(*subject);
        for (const Row& row : subject->rows)
            if (row.warmup) slowest = std::min(slowest, row.rate.value_or(slowest));
        if (slowest < rate_of(*subject) && slowest > ByteRate{})
            return note(fmt::format(
                "The first trial is warm-up: it is up to {} times slower than the others, and is left out.",
                significant(rate_of(*subject) / slowest)));
        if (subject->number("warmup") == 0.0)
            return note("nccl-tests ran with no warm-up, so its first sizes include the setting up.");
        return subject->settings.contains("warmup") || subject->settings.contains("algo_throughput")
                   ? Result(Clear{})
                   : Unknown{};
    },
};
