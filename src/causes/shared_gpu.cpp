#include "causes/cause.hpp"

namespace wiregap::causes {

const Cause shared_gpu{
    .id = "shared-gpu",
    .layer = Layer::accounting,
    .title = "Ranks share a GPU.",
};

}  // namespace wiregap::causes
