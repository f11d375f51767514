#include "causes/cause.hpp"

namespace wiregap::causes {

const Cause kernel_launches{
    .id = "kernel-launches",
    .layer = Layer::accounting,
    .title = "wiregap's own GPU collectives wait for the CPU.",
};

}  // namespace wiregap::causes
