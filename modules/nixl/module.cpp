#include "nixl/module.hpp"

extern "C" [[gnu::visibility("default")]] const wiregap::Backend wiregap_backend{
    nullptr, wiregap::nixl::open_flow, wiregap::nixl::open_channels, wiregap::nixl::open_transfers,
    wiregap::nixl::describe};
