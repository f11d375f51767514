// The toolkit may lack nvml.h, so these follow the manual. A result of 0 is success.

#include <strings.h>

#include "stand_in.hpp"

namespace {

constexpr int invalid_argument = 2, not_found = 6;

int give(unsigned* place, int value) {
    *place = static_cast<unsigned>(value);
    return 0;
}

}  // namespace

extern "C" {

int nvmlInit_v2() { return 0; }

int nvmlDeviceGetHandleByPciBusId_v2(const char* id, void** /*gpu*/) {
    for (int gpu = 0; gpu < fake::gpu_count(); ++gpu)
        if (strcasecmp(id, fake::bus_id(gpu).c_str()) == 0) return 0;
    return not_found;
}

int nvmlDeviceGetMemoryInfo(void* /*gpu*/, unsigned long long* total_free_used) {
    total_free_used[0] = total_free_used[1] = fake::gpu_memory;
    total_free_used[2] = 0;
    return 0;
}

int nvmlDeviceGetCurrPcieLinkGeneration(void* /*gpu*/, unsigned* value) { return give(value, 5); }
int nvmlDeviceGetMaxPcieLinkGeneration(void* /*gpu*/, unsigned* value) { return give(value, 5); }
int nvmlDeviceGetMaxPcieLinkWidth(void* /*gpu*/, unsigned* value) { return give(value, 16); }
int nvmlDeviceGetCurrPcieLinkWidth(void* /*gpu*/, unsigned* value) {
    return give(value, std::stoi(fake::setting("FAKE_NVML_WIDTH", "16")));
}

int nvmlDeviceGetNvLinkState(void* /*gpu*/, unsigned link, unsigned* is_active) {
    return link < std::stoul(fake::setting("FAKE_NVML_NVLINKS", "0")) ? give(is_active, 1) : invalid_argument;
}

int nvmlDeviceGetNvLinkRemoteDeviceType(void* /*gpu*/, unsigned /*link*/, unsigned* type) {
    constexpr int a_switch = 2;
    return give(type, a_switch);
}
}
