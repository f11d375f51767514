#include "causes/cause.hpp"

const wiregap::Cause wiregap::causes::slow_switch{
    .id = "slow-switch",
    .layer = Layer::setup,
    .title = "A leaf switch or its uplinks are slow, and not the hosts under it.",
    .signal =
        "In a scan with --switches, most ports of a leaf, on two hosts or more, are slow with good partners. "
        "Or the routes that are slow alone "
        "all lead through one leaf's uplinks. If its ports are fast among themselves, it is the uplinks.",
    .quiet =
        "One slow host under a leaf is that host's fault. Uplinks that are slow only when all pairs run are "
        "a shared bottleneck.",
    .fix =
        "Check the speed and the error counters of that switch's links, with iblinkinfo and ibqueryerrors or "
        "on the switch itself.",
};
