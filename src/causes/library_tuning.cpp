#include "causes/cause.hpp"

const wiregap::Cause wiregap::causes::library_tuning{
    .id = "library-tuning",
    .layer = Layer::library,
    .commonness = 52,
    .title = "NCCL's own choice of algorithm or path is not the fastest on this machine.",
    .signal =
        "The same run is over 10% faster with another NCCL_ALGO, NCCL_P2P_LEVEL, NCCL_P2P_DISABLE or "
        "NCCL_NET_GDR_LEVEL.",
    .quiet =
        "Settings are tried only where the rate falls short, and at a large size. One that wins there may "
        "lose at a small size.",
    .fix = "Set the variable that won, and check it at your own sizes with bench.",
};
