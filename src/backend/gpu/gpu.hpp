#pragma once

// What wiregap needs of a GPU. The cuda module implements it. The CPU must never touch a GPU's memory.

#include <memory>
#include <span>
#include <string>

#include "backend/buffer.hpp"
#include "backend/waiter.hpp"
#include "model/gather.hpp"
#include "model/test_values.hpp"

namespace wiregap {

// Calls return at once, and their work runs in order. One thread uses it at a time.
class GpuStream {
public:
    virtual ~GpuStream() = default;

    // Between any two kinds of memory.
    virtual void copy(std::byte* to, std::span<const std::byte> from) = 0;
    // `result` may be `a` or `b`.
    virtual void reduce(const Plan& plan, std::byte* result, const std::byte* a, const std::byte* b,
                        std::size_t size) = 0;

    virtual void gather(const Gather& job) = 0;

    // A mark is reached when all that came before it is done. They count from 1.
    virtual std::uint64_t mark() = 0;
    virtual bool has_reached(std::uint64_t mark) = 0;

    // What follows `hold` waits for `release`, or for about a second.
    virtual void hold() = 0;
    virtual void release() = 0;

    // The GPU's own clock, which may be read once a later mark has been reached.
    virtual void start_clock() = 0;
    virtual void stop_clock() = 0;
    virtual Seconds clock() = 0;

    // The CUstream, for other libraries.
    virtual void* handle() = 0;

    void drain(Waiter& waiter) {
        for (const std::uint64_t last = mark(); !has_reached(last);) waiter.after_turn(false);
        waiter.after_turn(true);
    }
};

class GpuContext;

struct DmaBuf {
    Descriptor file;
    std::size_t offset;  // of the bytes that were asked for
};

// One allocation.
class GpuBuffer {
public:
    virtual ~GpuBuffer() = default;

    virtual GpuContext& gpu() const = 0;
    // What another process of this host needs to attach a part of it.
    virtual std::string share(std::span<const std::byte> part) = 0;
    // Throws a RunError that says why there is none.
    virtual DmaBuf export_dma_buf(std::span<const std::byte> part) const = 0;
    // Lets another GPU of this process reach it without the host, if it can.
    virtual bool admit(GpuContext& other) = 0;
};

// Lasts as long as the process. Any thread may call it.
class GpuContext {
public:
    virtual ~GpuContext() = default;

    virtual unsigned number() const = 0;
    // Makes it this thread's GPU, which other libraries need.
    virtual void enter() const = 0;
    virtual Region allocate(std::size_t size, Allocation allocation) = 0;
    // Another rank's memory, mapped here. It must go before that rank frees it.
    virtual Region attach(const std::string& shared) = 0;
    // The same host memory, pinned while the result lives.
    virtual Region pin(const Region& host) = 0;
    virtual std::unique_ptr<GpuStream> open_stream() = 0;

    // Both return when they are done. The check gives the offset of the first wrong byte.
    virtual void fill(std::span<std::byte> memory, const Pattern& pattern) = 0;
    virtual std::optional<std::size_t> check(std::span<const std::byte> memory, const Pattern& pattern) = 0;
};

inline GpuContext* gpu_holding(const Region& region) {
    return region.on_gpu != nullptr ? &region.on_gpu->gpu() : nullptr;
}

// New memory in the same place as `other`.
inline Region memory_beside(const Region& other, std::size_t size) {
    return other.on_gpu != nullptr && size != 0 ? other.on_gpu->gpu().allocate(size, Allocation::plain)
                                                : owned(Buffer::make_private(size));
}

}  // namespace wiregap
