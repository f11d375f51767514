#include "nixl/module.hpp"

using namespace wiregap;

extern "C"
    [[gnu::visibility("default")]] const Backend wiregap_backend{.open_flow = nixl::open_flow,
                                                                 .open_channels = nixl::open_channels,
                                                                 .open_transfers = nixl::open_transfers,
                                                                 .describe = nixl::describe,
                                                                 .open_disk = nixl::open_disk};
