#include "causes/cause.hpp"

namespace wiregap::causes {

const Cause sum_rate{
    .id = "sum-rate",
    .layer = Layer::accounting,
    .title = "A core cannot add as fast as the link delivers.",
};

}  // namespace wiregap::causes
