#include "causes/cause.hpp"

const wiregap::Cause wiregap::causes::host_staging{
    .id = "host-staging",
    .layer = Layer::accounting,
    .title = "The transport reaches only host memory.",
};
