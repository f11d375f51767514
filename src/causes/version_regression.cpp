#include "causes/cause.hpp"

const wiregap::Cause wiregap::causes::version_regression{
    .id = "version-regression",
    .layer = Layer::setup,
    .commonness = 13,
    .title = "Two versions of a library may take different paths.",
    .signal = "The text holds several versions of NCCL, between its ranks or its runs.",
    .quiet =
        "One version alone says nothing. Another cause often lies underneath, such as GPUDirect not being "
        "detected.",
    .fix = "Change only the version, and compare the two logs. See which library each rank really loads.",
    .check = [](const Record& record) -> Result {
        if (!record.log.nccl || record.log.nccl->versions.empty()) return Unknown{};
        if (record.log.nccl->versions.size() == 1) return Clear{};
        return note(fmt::format("The text is of several versions of NCCL: {}.",
                                fmt::join(record.log.nccl->versions, ", ")));
    },
};
