#include "libfabric/libfabric.hpp"

extern "C" [[gnu::visibility("default")]] const wiregap::Backend wiregap_backend =
    wiregap::libfabric::as_a_library;
extern "C" [[gnu::visibility("default")]] const wiregap::Backend wiregap_native_backend =
    wiregap::libfabric::on_its_own_nics;
