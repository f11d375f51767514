#include "diagnosis/rules/rule.hpp"

namespace wiregap {
namespace {

Ruling registration_in_loop_in(const Record& record) {
    const auto cache = record.log.variable("UCX_RCACHE_ENABLE");
    if (cache == "n" || cache == "no" || cache == "0" ||
        record.log.variable("UCX_IB_REG_METHODS") == "direct")
        return note(
            "UCX's cache of registrations is off, so memory that the program has not registered is "
            "registered for each transfer.");
    return cache ? Ruling(Clear{}) : Unknown{};
}

}  // namespace

extern const Rule registration_in_loop{
    .id = "registration-in-loop",
    .layer = Layer::usage,
    .title = "Memory is registered anew for each transfer.",
    .signal = "UCX's cache of registrations is turned off.",
    .quiet = "Slow registration at the start does not touch the steady rate.",
    .fix =
        "Register a pool once, or leave UCX_RCACHE_ENABLE unset. wiregap diagnose write --register each "
        "measures what it costs.",
    .of_a_text = registration_in_loop_in,
};

}  // namespace wiregap
