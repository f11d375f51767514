#include "causes/cause.hpp"

const wiregap::Cause wiregap::causes::shared_gpu{
    .id = "shared-gpu",
    .layer = Layer::accounting,
    .title = "Ranks share a GPU.",
};
