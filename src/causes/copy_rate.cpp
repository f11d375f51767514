#include "causes/cause.hpp"

namespace wiregap::causes {

const Cause copy_rate{
    .id = "copy-rate",
    .layer = Layer::accounting,
    .title = "A core cannot copy as fast as the link delivers.",
};

}  // namespace wiregap::causes
