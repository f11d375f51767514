#include "causes/cause.hpp"

namespace wiregap::causes {

const Cause link_overhead{
    .id = "link-overhead",
    .layer = Layer::accounting,
    .title = "GPU links give as much as such links do in practice.",
};

}  // namespace wiregap::causes
