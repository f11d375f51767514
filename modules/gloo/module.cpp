#include <fmt/core.h>
#include <gloo/config.h>

#include "mesh.hpp"

extern "C" [[gnu::visibility("default")]] const wiregap::Backend wiregap_backend{
    .open_flow = wiregap::with_gloo::open_flow,
    .describe =
        [] {
            return fmt::format("Gloo {}.{}.{}", GLOO_VERSION_MAJOR, GLOO_VERSION_MINOR, GLOO_VERSION_PATCH);
        },
    .open_collective = wiregap::with_gloo::open_collective};
