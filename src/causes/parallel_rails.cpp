#include "causes/cause.hpp"

namespace wiregap::causes {

const Cause parallel_rails{
    .id = "parallel-rails",
    .layer = Layer::accounting,
    .title = "The traffic is striped over several ports.",
};

}  // namespace wiregap::causes
