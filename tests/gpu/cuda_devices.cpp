#include <array>
#include <set>

#include "stand_in.hpp"

struct CUctx_st {
    int gpu = -1;
    std::set<int> peers;
};

namespace fake {
namespace {

bool is_started = false;
std::array<CUctx_st, 64> contexts;
thread_local CUcontext current = nullptr;

const char* error_name(CUresult code) {
    switch (code) {
        case CUDA_ERROR_INVALID_VALUE: return "CUDA_ERROR_INVALID_VALUE";
        case CUDA_ERROR_OUT_OF_MEMORY: return "CUDA_ERROR_OUT_OF_MEMORY";
        case CUDA_ERROR_NOT_SUPPORTED: return "CUDA_ERROR_NOT_SUPPORTED";
        case CUDA_ERROR_INVALID_DEVICE: return "CUDA_ERROR_INVALID_DEVICE";
        case CUDA_ERROR_PEER_ACCESS_UNSUPPORTED: return "CUDA_ERROR_PEER_ACCESS_UNSUPPORTED";
        default: return nullptr;
    }
}

int attribute(CUdevice_attribute which) {
    switch (which) {
        case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return 132;
        case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return 9;
        case CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE: return 2'619'000;
        case CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH: return 5120;
        case CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED: return is_set("FAKE_CUDA_NO_DMA_BUF") ? 0 : 1;
        case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
        case CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED:
        case CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED: return 1;
        default: return 0;
    }
}

CUresult describe_gpu(CUdevice gpu, char* text, int room, const std::string& words) {
    return answer([&] {
        expect_gpu(gpu);
        std::snprintf(text, static_cast<std::size_t>(room), "%s", words.c_str());
    });
}

}  // namespace

std::recursive_mutex& big_lock() {
    static std::recursive_mutex lock;
    return lock;
}

void expect_gpu(int gpu) {
    expect(is_started, CUDA_ERROR_NOT_INITIALIZED, "cuInit comes first");
    expect(gpu >= 0 && gpu < gpu_count(), CUDA_ERROR_INVALID_DEVICE, "there is no such GPU");
}

int gpu_of(CUcontext context) {
    expect(context != nullptr, CUDA_ERROR_INVALID_CONTEXT, "the thread needs a current context");
    return context->gpu;
}
int current_gpu() { return gpu_of(current); }
bool has_enabled_peer(int gpu, int owner) {
    return contexts.at(static_cast<std::size_t>(gpu)).peers.contains(owner);
}

}  // namespace fake

using namespace fake;

CUresult cuInit(unsigned /*flags*/) {
    return answer([] {
        fail_if(gpu_count() == 0, CUDA_ERROR_NO_DEVICE);
        is_started = true;
    });
}

CUresult cuDriverGetVersion(int* version) {
    return answer([&] { *version = std::stoi(setting("FAKE_CUDA_VERSION", std::to_string(CUDA_VERSION))); });
}

CUresult cuGetErrorName(CUresult code, const char** name) {
    return (*name = error_name(code)) != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult code, const char** words) {
    *words = code == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory" : "operation not supported";
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
    return answer([&] {
        expect_gpu(0);
        *count = gpu_count();
    });
}

CUresult cuDeviceGet(CUdevice* gpu, int number) {
    return answer([&] { expect_gpu(*gpu = number); });
}

CUresult cuDeviceGetName(char* name, int room, CUdevice gpu) {
    return describe_gpu(gpu, name, room, "Stand-in GPU");
}
CUresult cuDeviceGetPCIBusId(char* id, int room, CUdevice gpu) {
    return describe_gpu(gpu, id, room, bus_id(gpu));
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice gpu) {
    return answer([&] {
        expect_gpu(gpu);
        *value = attribute(which);
    });
}

CUresult cuDeviceCanAccessPeer(int* can, CUdevice gpu, CUdevice owner) {
    return answer([&] {
        expect_gpu(gpu);
        expect_gpu(owner);
        *can = gpu != owner && are_peers(gpu, owner) ? 1 : 0;
    });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice gpu) {
    return answer([&] {
        expect_gpu(gpu);
        *context = &contexts.at(static_cast<std::size_t>(gpu));
        (*context)->gpu = gpu;
    });
}

CUresult cuCtxGetCurrent(CUcontext* context) {
    *context = current;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
    current = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetFlags(unsigned /*flags*/) { return answer(current_gpu); }

CUresult cuCtxEnablePeerAccess(CUcontext owner, unsigned flags) {
    return answer([&] {
        expect(flags == 0 && gpu_of(owner) != current_gpu(), CUDA_ERROR_INVALID_VALUE,
               "a peer is another GPU");
        fail_if(!are_peers(current_gpu(), owner->gpu), CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
        fail_if(!current->peers.insert(owner->gpu).second, CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
    });
}
