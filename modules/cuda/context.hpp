#pragma once

#include <mutex>

#include "backend/gpu/gpu.hpp"
#include "cuda/driver.hpp"
#include "cuda/kernels.hpp"

namespace wiregap::cuda {

// A GPU's primary context, which is the one that NCCL, UCX and cuFile use.
class Context final : public GpuContext {
public:
    explicit Context(unsigned number);

    unsigned number() const override { return number_; }
    void enter() const override { require(cuCtxSetCurrent(context_), "cuCtxSetCurrent"); }
    Region allocate(std::size_t size, Allocation allocation) override;
    Region attach(const std::string& shared) override;
    Region pin(const Region& host) override;
    std::unique_ptr<GpuStream> open_stream() override;
    void fill(std::span<std::byte> memory, const Pattern& pattern) override;
    std::optional<std::size_t> check(std::span<const std::byte> memory, const Pattern& pattern) override;

    CUdevice device() const { return device_; }
    CUcontext handle() const { return context_; }
    [[nodiscard]] Current current() const { return Current(context_); }

    // The context must be current.
    void launch(ReduceJob job, CUstream stream) const;
    void launch(Gather job, CUstream stream) const;
    void launch(GateJob job, CUstream stream) const;

private:
    void launch_over(std::size_t size, CUfunction kernel, void* job, CUstream stream) const;

    unsigned number_;
    CUdevice device_ = 0;
    CUcontext context_ = nullptr;
    std::size_t most_blocks_ = 0;
    CUfunction fill_ = nullptr, check_ = nullptr, reduce_ = nullptr, gather_ = nullptr, gate_ = nullptr;

    std::mutex test_data_;  // for the two below
    CUstream stream_ = nullptr;
    CUdeviceptr first_wrong_ = 0;
};

}  // namespace wiregap::cuda
