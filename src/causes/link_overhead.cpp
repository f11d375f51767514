#include "causes/cause.hpp"

const wiregap::Cause wiregap::causes::link_overhead{
    .id = "link-overhead",
    .layer = Layer::accounting,
    .title = "GPU links give as much as such links do in practice.",
};
