#include "causes/cause.hpp"

const wiregap::Cause wiregap::causes::unexplained{
    .id = "unexplained",
    .layer = Layer::unexplained,
    .title = "No experiment accounts for this loss.",
};
