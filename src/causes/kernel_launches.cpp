#include "causes/cause.hpp"

const wiregap::Cause wiregap::causes::kernel_launches{
    .id = "kernel-launches",
    .layer = Layer::accounting,
    .title = "wiregap's own GPU collectives wait for the CPU.",
};
