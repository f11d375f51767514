#include "cuda/context.hpp"

#include <fmt/core.h>

extern "C" const char wiregap_kernels[];

namespace wiregap::cuda {

Context::Context(unsigned number) : number_(number) {
    require(cuDeviceGet(&device_, static_cast<int>(number)), "cuDeviceGet");
    require(cuDevicePrimaryCtxRetain(&context_, device_), fmt::format("cannot open cuda:{}", number));
    const Current held = current();
    most_blocks_ =
        32 * static_cast<std::size_t>(attribute(device_, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));

    CUmodule module = nullptr;
    require(
        cuModuleLoadData(&module, wiregap_kernels),
        fmt::format("cuda:{} cannot run kernels that were built with CUDA {}", number, CUDA_VERSION / 1000));
    // Asking for a kernel loads it. Loading it at its first launch would block behind a held stream.
    for (const auto& [kernel, name] : {std::pair{&fill_, "wiregap_fill"},
                                       {&check_, "wiregap_check"},
                                       {&reduce_, "wiregap_reduce"},
                                       {&gather_, "wiregap_gather"},
                                       {&gate_, "wiregap_gate"}})
        require(cuModuleGetFunction(kernel, module, name), "cuModuleGetFunction");

    require(cuStreamCreate(&stream_, CU_STREAM_NON_BLOCKING), "cuStreamCreate");
    require(cuMemAlloc(&first_wrong_, sizeof *CheckJob::first_wrong), "cuMemAlloc");
}

void Context::launch_over(std::size_t size, CUfunction kernel, void* job, CUstream stream) const {
    constexpr unsigned threads = 256;
    const auto blocks =
        static_cast<unsigned>(std::clamp(divide_up(size, threads * vector_size), 1UL, most_blocks_));
    require(cuLaunchKernel(kernel, blocks, 1, 1, threads, 1, 1, 0, stream, &job, nullptr), "cuLaunchKernel");
}

void Context::launch(ReduceJob job, CUstream stream) const { launch_over(job.size, reduce_, &job, stream); }

void Context::launch(Gather job, CUstream stream) const {
    launch_over(job.rows * job.row_bytes, gather_, &job, stream);
}

void Context::launch(GateJob job, CUstream stream) const {
    void* argument = &job;
    require(cuLaunchKernel(gate_, 1, 1, 1, 1, 1, 1, 0, stream, &argument, nullptr), "cuLaunchKernel");
}

void Context::fill(std::span<std::byte> memory, const Pattern& pattern) {
    const std::scoped_lock lock(test_data_);
    const Current held = current();
    FillJob job{memory.data(), memory.size(), pattern};
    launch_over(job.size, fill_, &job, stream_);
    require(cuStreamSynchronize(stream_), "filling GPU memory");
}

std::optional<std::size_t> Context::check(std::span<const std::byte> memory, const Pattern& pattern) {
    const std::scoped_lock lock(test_data_);
    const Current held = current();
    CheckJob job{memory.data(), memory.size(), pattern, as_pointer<unsigned long long>(first_wrong_)};
    unsigned long long first = memory.size();
    require(cuMemcpyAsync(first_wrong_, on_device(&first), sizeof first, stream_), "cuMemcpyAsync");
    launch_over(job.size, check_, &job, stream_);
    require(cuMemcpyAsync(on_device(&first), first_wrong_, sizeof first, stream_), "checking GPU memory");
    require(cuStreamSynchronize(stream_), "checking GPU memory");
    return first < memory.size() ? std::optional<std::size_t>(first) : std::nullopt;
}

}  // namespace wiregap::cuda
