#include "causes/cause.hpp"

namespace wiregap::causes {

const Cause parallel_pairs{
    .id = "parallel-pairs",
    .layer = Layer::accounting,
    .title = "The rate is that of several pairs together.",
};

}  // namespace wiregap::causes
