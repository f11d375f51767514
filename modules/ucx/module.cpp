#include "ucx/ucx.hpp"

using namespace wiregap;

extern "C" [[gnu::visibility("default")]] const Backend wiregap_backend{.open_flow = ucx::open_flow,
                                                                        .open_channels = ucx::open_channels,
                                                                        .open_transfers = ucx::open_transfers,
                                                                        .describe = ucx::describe,
                                                                        .allocate = ucx::allocate,
                                                                        .adopt = ucx::adopt};
