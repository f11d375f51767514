// libFuzzer's target for the readers, the record loader, the rules and the renderer.

#include <cstdlib>

#include "fuzz/explain_anything.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const std::string bytes(data, data + size);
    if (wiregap::contains(bytes, "<topology")) return 0;  // hwloc reads that
    if (!wiregap::is_harmless(wiregap::explain_anything(bytes))) std::abort();
    return 0;
}
