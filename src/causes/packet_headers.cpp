#include "causes/cause.hpp"

namespace wiregap::causes {

const Cause packet_headers{
    .id = "packet-headers",
    .layer = Layer::accounting,
    .title = "Headers take part of the link, even at the best MTU.",
};

}  // namespace wiregap::causes
