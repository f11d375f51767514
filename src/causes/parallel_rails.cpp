#include "causes/cause.hpp"

const wiregap::Cause wiregap::causes::parallel_rails{
    .id = "parallel-rails",
    .layer = Layer::accounting,
    .title = "The traffic is striped over several ports.",
};
