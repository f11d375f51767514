#include "causes/cause.hpp"

const wiregap::Cause wiregap::causes::parallel_pairs{
    .id = "parallel-pairs",
    .layer = Layer::accounting,
    .title = "The rate is that of several pairs together.",
};
