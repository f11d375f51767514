#include <fmt/core.h>

#include "diagnosis/evidence.hpp"
#include "diagnosis/rules/rule.hpp"

namespace wiregap {
namespace {

Ruling shallow_queue_in(const Record& record) {
    const Report* subject = subject_of(record);
    if (subject == nullptr || !subject->number("depth")) return Unknown{};
    const double depth =
        std::min(subject->number("depth").value_or(1), subject->number("outstanding_reads").value_or(1e9));
    const double in_flight = depth * subject->number("qps").value_or(1) * real(size_of(*subject).count);
    const auto ceiling = subject->best()->ceiling;
    if (depth >= 16 || in_flight >= real((256_KiB).count) || (ceiling && *ceiling / rate_of(*subject) < 1.25))
        return Clear{};
    return note(fmt::format("perftest kept only {:g} of {} in flight on a queue pair.", depth,
                            text(size_of(*subject))));
}

}  // namespace

extern const Rule shallow_queue{
    .id = "shallow-queue",
    .layer = Layer::usage,
    .title = "Too little data is in flight to fill the link or the drive.",
    .signal =
        "perftest ran with under 256 KiB in flight, or with one or two outstanding reads. In a diagnosis: "
        "the same requests are faster on a deeper queue.",
    .quiet =
        "One request in flight is enough for very large messages, and a run that reached its ceiling had "
        "enough.",
    .fix =
        "Keep more requests in flight: perftest's -t 128, and -o 16 for reads; for a file, io_uring or more "
        "threads.",
    .of_a_text = shallow_queue_in,
};

}  // namespace wiregap
