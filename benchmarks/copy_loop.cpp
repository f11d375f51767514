// A bare loop of cudaMemcpyAsync, to hold `wiregap bench copy` against. Prints bytes a second.
// Usage: copy_loop h2d|d2h|within BYTES COUNT

#include <cuda_runtime_api.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>

static void require(cudaError_t code) {
    if (code == cudaSuccess) return;
    std::fprintf(stderr, "copy_loop: %s\n", cudaGetErrorString(code));
    std::_Exit(1);
}

static void* allocate(std::size_t size, bool on_host) {
    void* memory = nullptr;
    require(on_host ? cudaMallocHost(&memory, size) : cudaMalloc(&memory, size));
    return memory;
}

int main(int argc, char** argv) {
    if (argc != 4) return 2;
    const std::string_view direction = argv[1];
    const std::size_t size = std::strtoull(argv[2], nullptr, 10), count = std::strtoull(argv[3], nullptr, 10);
    const void* from = allocate(size, direction == "h2d");
    void* to = allocate(size, direction == "d2h");
    cudaStream_t stream = nullptr;
    cudaEvent_t start = nullptr, stop = nullptr;
    require(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    require(cudaEventCreate(&start));
    require(cudaEventCreate(&stop));

    for (int warm_up_then_timed = 0; warm_up_then_timed < 2; ++warm_up_then_timed) {
        require(cudaEventRecord(start, stream));
        for (std::size_t i = 0; i < count; ++i)
            require(cudaMemcpyAsync(to, from, size, cudaMemcpyDefault, stream));
        require(cudaEventRecord(stop, stream));
        require(cudaEventSynchronize(stop));
    }
    float milliseconds = 0;
    require(cudaEventElapsedTime(&milliseconds, start, stop));
    std::printf("%.0f\n", 1e3 * static_cast<double>(size * count) / milliseconds);
}
