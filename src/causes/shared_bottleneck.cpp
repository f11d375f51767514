#include "causes/cause.hpp"

const wiregap::Cause wiregap::causes::shared_bottleneck{
    .id = "shared-bottleneck",
    .layer = Layer::setup,
    .commonness = 51,
    .title = "Pairs are fast alone and slow together.",
    .signal =
        "In a scan, a pair is at least 10% slower among the pairs of its round than alone, twice each way. "
        "In a diagnosis, all pairs at once are slower than one.",
    .quiet = "Where a core was the limit it is only a note. A fabric may be oversubscribed on purpose.",
    .fix =
        "Find what the slow pairs share: an uplink, a route that their flows hash onto, or a slot. Spread "
        "flows with more queue pairs or adaptive routing, or keep jobs under one switch.",
};
