#include "causes/cause.hpp"

const wiregap::Cause wiregap::causes::sum_rate{
    .id = "sum-rate",
    .layer = Layer::accounting,
    .title = "A core cannot add as fast as the link delivers.",
};
