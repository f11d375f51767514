#include "causes/cause.hpp"

const wiregap::Cause wiregap::causes::debug_logging{
    .id = "debug-logging",
    .layer = Layer::usage,
    .commonness = 54,
    .title = "The library writes a line to its log for every call.",
    .signal = "NCCL_DEBUG is TRACE. That costs small collectives most, and by how much is not known.",
    .quiet = "By default, NCCL_DEBUG=INFO logs only the set-up.",
    .fix = "Measure with NCCL_DEBUG=WARN or INFO.",
    .check = [](const Record& record) -> Result {
        if (lower_case(record.log.variable("NCCL_DEBUG").value_or("")) != "trace") return Unknown{};
        return note("NCCL_DEBUG=TRACE can make NCCL log each call, which would be timed with the call.");
    },
};
