#include "causes/cause.hpp"

const wiregap::Cause wiregap::causes::copy_rate{
    .id = "copy-rate",
    .layer = Layer::accounting,
    .title = "A core cannot copy as fast as the link delivers.",
};
