// CUDA pins a page only once, and one copy cannot span two pinned ranges. So ranges that overlap become one.

#include "cuda/context.hpp"

namespace wiregap::cuda {
namespace {

struct PinnedRange {
    CUdeviceptr start, end;
    std::size_t users = 1;
};

std::mutex pinning;
auto& pinned_ranges = *new std::vector<PinnedRange>;  // outlives whatever is destroyed at exit

auto range_holding(CUdeviceptr start, CUdeviceptr end) {
    return std::ranges::find_if(
        pinned_ranges, [&](const PinnedRange& range) { return range.start <= start && end <= range.end; });
}

void join_range(PinnedRange wanted) {
    const std::scoped_lock lock(pinning);
    if (const auto whole = range_holding(wanted.start, wanted.end); whole != pinned_ranges.end()) {
        ++whole->users;
        return;
    }
    std::erase_if(pinned_ranges, [&](const PinnedRange& other) {
        if (other.end <= wanted.start || wanted.end <= other.start) return false;
        cuMemHostUnregister(as_pointer(other.start));
        wanted = {std::min(wanted.start, other.start), std::max(wanted.end, other.end),
                  wanted.users + other.users};
        return true;
    });
    const Bytes size{wanted.end - wanted.start};
    require(cuMemHostRegister(as_pointer(wanted.start), size.count, CU_MEMHOSTREGISTER_PORTABLE),
            "cannot pin " + text(size) + " of host memory");
    pinned_ranges.push_back(wanted);
}

void leave_range(CUdeviceptr inside) {
    const std::scoped_lock lock(pinning);
    const auto range = range_holding(inside, inside + 1);
    if (range == pinned_ranges.end() || --range->users != 0) return;
    cuMemHostUnregister(as_pointer(range->start));
    pinned_ranges.erase(range);
}

}  // namespace

Region Context::pin(const Region& host) {
    if (host.bytes.empty()) return host;
    const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
    const CUdeviceptr start = on_device(host.bytes.data());
    const Current held = current();
    join_range({start / page * page, divide_up(start + host.bytes.size(), page) * page});
    const auto unpin = [this, memory = host.owner](void* place) {
        const Current own = current();
        leave_range(on_device(place));
    };
    return {host.bytes, host.handle, std::shared_ptr<void>(host.bytes.data(), unpin)};
}

}  // namespace wiregap::cuda
