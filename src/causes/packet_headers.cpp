#include "causes/cause.hpp"

const wiregap::Cause wiregap::causes::packet_headers{
    .id = "packet-headers",
    .layer = Layer::accounting,
    .title = "Headers take part of the link, even at the best MTU.",
};
