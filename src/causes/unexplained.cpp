#include "causes/cause.hpp"

namespace wiregap::causes {

const Cause unexplained{
    .id = "unexplained",
    .layer = Layer::unexplained,
    .title = "No experiment accounts for this loss.",
};

}  // namespace wiregap::causes
