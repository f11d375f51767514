#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "backend/lending.hpp"
#include "model/plan.hpp"

namespace wiregap {

// What another process of this host needs to map part of a shared buffer.
struct SharedHandle {
    Ticket ticket{};
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
    std::uint64_t page = 0;
};

class GpuBuffer;

struct Region {
    std::span<std::byte> bytes;
    SharedHandle handle{};          // meaningful only in a shared buffer
    std::shared_ptr<void> owner{};  // whatever allocated it
    GpuBuffer* on_gpu = nullptr;    // kept alive by `owner`

    Region part(std::size_t offset, std::size_t size) const;
};

// Page-aligned memory, faulted in so that no measurement pays for that.
class Buffer {
public:
    static Buffer make_private(std::size_t size, HugePages huge_pages = HugePages::automatic);
    // The memory has no name in any file system, so nothing is left behind however the process ends.
    static Buffer make_shared(std::size_t size, HugePages huge_pages = HugePages::automatic);
    static Buffer attach(const SharedHandle& handle);

    const Region& region() const { return region_; }
    std::byte* data() const { return region_.bytes.data(); }

private:
    struct Unmap {
        std::size_t size;
        void operator()(std::byte* start) const;
    };

    Buffer(std::size_t size, std::size_t page, const Descriptor& file, std::size_t file_offset);

    std::shared_ptr<const Ticket> ticket_;
    std::unique_ptr<std::byte, Unmap> mapping_;
    Region region_;
};

// A region that keeps the buffer alive.
Region owned(Buffer buffer);

}  // namespace wiregap
