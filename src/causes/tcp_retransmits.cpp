#include "causes/cause.hpp"

const wiregap::Cause wiregap::causes::tcp_retransmits{
    .id = "tcp-retransmits",
    .layer = Layer::setup,
    .commonness = 6,
    .title = "A tcp connection is slow, and sends segments again.",
    .signal =
        "Alone and one way, a pair of ranks falls short of its ceiling and sends over 1 segment in 10,000 "
        "again.",
    .quiet =
        "Under 1 in 1,000 beside a full core or on loopback; on loopback beside a full core; and where the "
        "rate is a plateau that more streams cannot raise, since tcp finds a link's limit by losing packets "
        "at it.",
    .fix = "Check cables, and the drop counters of the switches and of both NICs.",
};
