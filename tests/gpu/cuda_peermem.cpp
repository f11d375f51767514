#include "stand_in.hpp"

// What nvidia-peermem tells a NIC's driver.
extern "C" void* fake_cuda_reach(void* place) {
    const std::scoped_lock lock(fake::big_lock());
    return fake::for_copy(place, 1);
}
