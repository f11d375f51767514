#include "ucx/ucx.hpp"

extern "C" [[gnu::visibility("default")]] const wiregap::Backend wiregap_backend{nullptr,
                                                                                 wiregap::ucx::open_flow,
                                                                                 wiregap::ucx::open_channels,
                                                                                 wiregap::ucx::open_transfers,
                                                                                 wiregap::ucx::describe,
                                                                                 wiregap::ucx::allocate};
