#include "causes/cause.hpp"

const wiregap::Cause wiregap::causes::wrong_data{
    .id = "wrong-data",
    .layer = Layer::setup,
    .commonness = 53,
    .title = "A receiver has other bytes than were sent.",
    .signal =
        "In a scan, a buffer does not hold the pattern of its sender and sample. Any other command ends "
        "there, with code 3.",
    .quiet = "Loss and retries change no data.",
    .fix =
        "Drain the hosts at once. Suspect their memory, the NICs and their firmware, and whatever rewrites "
        "packets between them.",
};
