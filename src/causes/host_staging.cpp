#include "causes/cause.hpp"

namespace wiregap::causes {

const Cause host_staging{
    .id = "host-staging",
    .layer = Layer::accounting,
    .title = "The transport reaches only host memory.",
};

}  // namespace wiregap::causes
