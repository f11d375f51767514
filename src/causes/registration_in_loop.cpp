#include "causes/cause.hpp"

const wiregap::Cause wiregap::causes::registration_in_loop{
    .id = "registration-in-loop",
    .layer = Layer::usage,
    .commonness = 38,
    .title = "Memory is registered anew for each transfer.",
    .signal = "UCX's cache of registrations is turned off.",
    .quiet = "Slow registration at the start does not touch the steady rate.",
    .fix =
        "Register a pool once, or leave UCX_RCACHE_ENABLE unset. wiregap diagnose write --register each "
        "measures what it costs.",
    .check = [](const Record& record) -> Result {
        const auto cache = record.log.variable("UCX_RCACHE_ENABLE");
        if (cache == "n" || cache == "no" || cache == "0" ||
            record.log.variable("UCX_IB_REG_METHODS") == "direct")
            return note(
                "UCX's cache of registrations is off, so memory that the program has not registered is "
                "registered for each transfer.");
        return cache ? Result(Clear{}) : Unknown{};
    },
    .explain = [](const Change& change) -> std::optional<Step> {
        if (change.what != RungKind::registration) return std::nullopt;
        return registration_in_loop.step("register each", "Memory is registered for every request",
                                         "Register a pool once and reuse it.");
    },
};
