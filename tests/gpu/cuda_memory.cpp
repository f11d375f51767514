// A GPU's address faults when the CPU touches it. Its bytes are in a memfd, which is mapped at a shadow.

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <memory>
#include <set>

#include "base/descriptor.hpp"
#include "stand_in.hpp"

namespace fake {
namespace {

constexpr std::size_t page = 4096, granule = 2 << 20;
constexpr int invalid = CUDA_ERROR_INVALID_VALUE;

std::string path_of(int file, pid_t process = getpid()) {
    return "/proc/" + std::to_string(process) + "/fd/" + std::to_string(file);
}

struct Physical {
    // The memfd's name tells another process whose it is.
    explicit Physical(int descriptor)
        : file(descriptor),
          size(std::filesystem::file_size(path_of(descriptor))),
          gpu(std::stoi(
              std::filesystem::read_symlink(path_of(descriptor)).string().substr(sizeof "/memfd:gpu"))) {}

    wiregap::Descriptor file;
    std::size_t size;
    int gpu;
    bool is_exportable = false;
};

struct Mapping {
    std::shared_ptr<Physical> memory;
    std::set<int> open_to{};
};

struct Range {
    enum class Kind { allocated, opened, reserved, pinned, pinned_by_driver };

    Kind kind;
    std::size_t size;
    std::byte* shadow = nullptr;
    std::map<CUdeviceptr, Mapping> mappings{};
    std::string handle{};  // that it was opened with, so many times
    unsigned opens = 0;
};
using enum Range::Kind;

auto& ranges = *new std::map<CUdeviceptr, Range>;
auto& chunks = *new std::map<CUmemGenericAllocationHandle, std::shared_ptr<Physical>>;

CUdeviceptr number(const void* place) { return reinterpret_cast<CUdeviceptr>(place); }
void* pointer(CUdeviceptr place) { return reinterpret_cast<void*>(place); }

auto range_touching(CUdeviceptr start, std::size_t size) {
    auto found = ranges.lower_bound(start + size);
    return found != ranges.begin() && (--found, start < found->first + found->second.size) ? found
                                                                                           : ranges.end();
}

Range& range_at(CUdeviceptr start, Range::Kind kind) {
    current_gpu();
    const auto found = ranges.find(start);
    expect(found != ranges.end() && found->second.kind == kind, invalid,
           "no range of that kind starts there");
    return found->second;
}

// They must leave no gap.
std::vector<Mapping*> mappings_under(CUdeviceptr start, std::size_t size) {
    expect(place_of(pointer(start), size) == Place::gpu, invalid, "that is not GPU memory");
    std::vector<Mapping*> under;
    CUdeviceptr next = start;
    for (auto& [at, mapping] : range_touching(start, size)->second.mappings) {
        if (next >= start + size || next < at || next >= at + mapping.memory->size) continue;
        under.push_back(&mapping);
        next = at + mapping.memory->size;
    }
    expect(next >= start + size, invalid, "a part of the range is not mapped");
    return under;
}

std::size_t free_memory(int gpu) {
    std::size_t left = gpu_memory;
    for (const auto& [start, range] : ranges)
        for (const auto& [at, mapping] : range.mappings)
            if (mapping.memory->gpu == gpu && range.kind != opened)
                left -= std::min(left, mapping.memory->size);
    return left;
}

std::shared_ptr<Physical> create(int gpu, std::size_t size) {
    fail_if(size > free_memory(gpu), CUDA_ERROR_OUT_OF_MEMORY);
    const int file = descriptor(memfd_create(("gpu " + std::to_string(gpu)).c_str(), MFD_CLOEXEC));
    fail_if(ftruncate(file, static_cast<off_t>(size)) != 0, CUDA_ERROR_OUT_OF_MEMORY);
    return std::make_shared<Physical>(file);
}

std::byte* fence(std::size_t size, void* at = nullptr) {
    void* start =
        mmap(at, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | (at != nullptr ? MAP_FIXED : 0), -1, 0);
    fail_if(start == MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
    return static_cast<std::byte*>(start);
}

// The addresses are never given back, so that a stale one stays wrong.
CUdeviceptr reserve(Range::Kind kind, std::size_t size) {
    const CUdeviceptr start = number(fence(size + granule)) / granule * granule + granule;
    ranges.emplace(start, Range{kind, size, fence(size)});
    return start;
}

void map(CUdeviceptr at, const Mapping& mapping) {
    auto& [start, range] = *range_touching(at, 1);
    fail_if(mmap(range.shadow + (at - start), mapping.memory->size, PROT_READ | PROT_WRITE,
                 MAP_SHARED | MAP_FIXED, mapping.memory->file.get(), 0) == MAP_FAILED,
            CUDA_ERROR_OUT_OF_MEMORY);
    range.mappings.emplace(at, mapping);
}

CUdeviceptr map_whole(Range::Kind kind, const std::shared_ptr<Physical>& memory) {
    const CUdeviceptr start = reserve(kind, memory->size);
    map(start, {memory, {current_gpu()}});
    return start;
}

void forget(CUdeviceptr start, Range::Kind kind) {
    if (const Range& range = range_at(start, kind); range.shadow != nullptr) munmap(range.shadow, range.size);
    ranges.erase(start);
}

CUmemGenericAllocationHandle keep(std::shared_ptr<Physical> memory) {
    static CUmemGenericAllocationHandle last = 0;
    chunks[++last] = std::move(memory);
    return last;
}

const std::shared_ptr<Physical>& chunk_of(CUmemGenericAllocationHandle handle) {
    expect(chunks.contains(handle), invalid, "the handle is not live");
    return chunks.at(handle);
}

}  // namespace

Place place_of(const void* start, std::size_t size) {
    const auto found = range_touching(number(start), size);
    if (found == ranges.end()) return Place::pageable;
    expect(found->first <= number(start) && number(start) + size <= found->first + found->second.size,
           invalid, "the bytes must lie within one allocation or pinned range");
    return found->second.shadow != nullptr ? Place::gpu : Place::pinned;
}

std::byte* for_copy(const void* start, std::size_t size) {
    if (size == 0 || place_of(start, size) != Place::gpu)
        return static_cast<std::byte*>(pointer(number(start)));
    for (const Mapping* mapping : mappings_under(number(start), size))
        expect(!mapping->open_to.empty(), invalid, "cuMemSetAccess comes first");
    const auto& [base, range] = *range_touching(number(start), size);
    return range.shadow + (number(start) - base);
}

std::byte* for_kernel(const void* start, std::size_t size, int gpu) {
    if (size == 0 || place_of(start, size) == Place::pinned) return for_copy(start, size);
    const bool is_plain =
        place_of(start, size) == Place::gpu && range_touching(number(start), size)->second.kind == allocated;
    for (const Mapping* mapping : mappings_under(number(start), size))
        expect(mapping->open_to.contains(gpu) || (is_plain && has_enabled_peer(gpu, mapping->memory->gpu)),
               CUDA_ERROR_ILLEGAL_ADDRESS, "this GPU has no access to that one's memory");
    return for_copy(start, size);
}

}  // namespace fake

using namespace fake;

CUresult cuMemGetInfo(std::size_t* free, std::size_t* total) {
    *total = gpu_memory;
    return answer([&] { *free = free_memory(current_gpu()); });
}

CUresult cuMemAlloc(CUdeviceptr* start, std::size_t size) {
    return answer([&] {
        expect(size != 0, invalid, "an allocation has a size");
        *start = map_whole(allocated, create(current_gpu(), size));
    });
}

// Those who have opened it hold a lock on its file.
CUresult cuMemFree(CUdeviceptr start) {
    return answer([&] {
        expect(
            flock(range_at(start, allocated).mappings.at(start).memory->file.get(), LOCK_EX | LOCK_NB) == 0,
            invalid, "another process must close the memory first");
        forget(start, allocated);
    });
}

CUresult cuPointerSetAttribute(const void* /*value*/, CUpointer_attribute which, CUdeviceptr start) {
    return answer([&] {
        expect(which == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, invalid, "no other attribute can be set");
        range_at(start, allocated);
    });
}

CUresult cuMemHostRegister(void* start, std::size_t size, unsigned /*flags*/) {
    return answer([&] {
        current_gpu();
        expect(size != 0 && msync(pointer(number(start) / page * page), size, MS_ASYNC) == 0, invalid,
               "the memory must exist");
        expect(range_touching(number(start), size) == ranges.end(), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED,
               "memory is pinned only once");
        ranges.emplace(number(start), Range{pinned, size});
    });
}

CUresult cuMemHostUnregister(void* start) {
    return answer([&] {
        expect(
            msync(pointer(number(start) / page * page), range_at(number(start), pinned).size, MS_ASYNC) == 0,
            invalid, "memory is unpinned before it is unmapped");
        forget(number(start), pinned);
    });
}

CUresult cuMemHostAlloc(void** start, std::size_t size, unsigned /*flags*/) {
    return answer([&] {
        current_gpu();
        *start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        ranges.emplace(number(*start), Range{pinned_by_driver, size});
    });
}

CUresult cuMemFreeHost(void* start) {
    return answer([&] {
        munmap(start, range_at(number(start), pinned_by_driver).size);
        forget(number(start), pinned_by_driver);
    });
}

CUresult cuIpcGetMemHandle(CUipcMemHandle* handle, CUdeviceptr start) {
    return answer([&] {
        const int file = range_at(start, allocated).mappings.at(start).memory->file.get();
        fail_if(is_set("FAKE_CUDA_NO_IPC"), CUDA_ERROR_NOT_SUPPORTED);
        *handle = {};
        path_of(file).copy(handle->reserved, sizeof handle->reserved - 1);
    });
}

CUresult cuIpcOpenMemHandle(CUdeviceptr* start, CUipcMemHandle handle, unsigned flags) {
    return answer([&] {
        const std::string path = handle.reserved;
        expect(flags == CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS, invalid, "there is one flag");
        expect(!path.starts_with("/proc/" + std::to_string(getpid()) + '/'), CUDA_ERROR_INVALID_CONTEXT,
               "a handle is for another process");
        auto known =
            std::ranges::find_if(ranges, [&](const auto& entry) { return entry.second.handle == path; });
        if (known == ranges.end()) {
            const int file = descriptor(open(path.c_str(), O_RDWR | O_CLOEXEC));
            expect(flock(file, LOCK_SH | LOCK_NB) == 0, CUDA_ERROR_INVALID_HANDLE,
                   "the memory has been freed");
            const auto memory = std::make_shared<Physical>(file);
            fail_if(!are_peers(current_gpu(), memory->gpu), CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
            known = ranges.find(map_whole(opened, memory));
            known->second.handle = path;
        }
        ++known->second.opens;
        *start = known->first;
    });
}

CUresult cuIpcCloseMemHandle(CUdeviceptr start) {
    return answer([&] {
        if (--range_at(start, opened).opens == 0) forget(start, opened);
    });
}

CUresult cuMemGetAllocationGranularity(std::size_t* unit, const CUmemAllocationProp* kind,
                                       CUmemAllocationGranularity_flags /*option*/) {
    *unit = granule;
    return answer([&] { expect_gpu(kind->location.id); });
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, std::size_t size, const CUmemAllocationProp* kind,
                     unsigned long long flags) {
    return answer([&] {
        expect_gpu(kind->location.id);
        expect(kind->type == CU_MEM_ALLOCATION_TYPE_PINNED &&
                   kind->location.type == CU_MEM_LOCATION_TYPE_DEVICE && flags == 0,
               invalid, "the memory is pinned on a device");
        expect(size != 0 && size % granule == 0, invalid, "the size is a multiple of the granularity");
        *handle = keep(create(kind->location.id, size));
        chunk_of(*handle)->is_exportable =
            kind->requestedHandleTypes == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    });
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
    return answer([&] { expect(chunks.erase(handle) == 1, invalid, "the handle is not live"); });
}

CUresult cuMemAddressReserve(CUdeviceptr* start, std::size_t size, std::size_t /*alignment*/,
                             CUdeviceptr /*hint*/, unsigned long long flags) {
    return answer([&] {
        expect(size != 0 && size % page == 0 && flags == 0, invalid, "the size is in whole pages");
        *start = reserve(reserved, size);
    });
}

CUresult cuMemAddressFree(CUdeviceptr start, std::size_t size) {
    return answer([&] {
        const Range& range = range_at(start, reserved);
        expect(range.size == size && range.mappings.empty(), invalid, "the whole range must be unmapped");
        forget(start, reserved);
    });
}

CUresult cuMemMap(CUdeviceptr at, std::size_t size, std::size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags) {
    return answer([&] {
        expect(at % granule == 0 && offset == 0 && flags == 0 && size == chunk_of(handle)->size, invalid,
               "a whole chunk is mapped, at a multiple of the granularity");
        expect(place_of(pointer(at), size) == Place::gpu, invalid, "the range must be reserved");
        for (const auto& [other, mapping] : range_at(range_touching(at, size)->first, reserved).mappings)
            expect(other >= at + size || other + mapping.memory->size <= at, invalid,
                   "that is mapped already");
        map(at, {chunk_of(handle)});
    });
}

CUresult cuMemUnmap(CUdeviceptr at, std::size_t size) {
    return answer([&] {
        const std::size_t whole = mappings_under(at, size).front()->memory->size;
        auto& [start, range] = *range_touching(at, size);
        expect(range.kind == reserved && whole == size && range.mappings.erase(at) == 1, invalid,
               "only all that one cuMemMap mapped can be unmapped");
        fence(size, range.shadow + (at - start));
    });
}

CUresult cuMemSetAccess(CUdeviceptr start, std::size_t size, const CUmemAccessDesc* access,
                        std::size_t count) {
    return answer([&] {
        expect(start % granule == 0 && size % granule == 0, invalid, "access is to whole chunks");
        for (Mapping* mapping : mappings_under(start, size))
            for (std::size_t index = 0; index < count; ++index) {
                fail_if(!are_peers(access[index].location.id, mapping->memory->gpu),
                        CUDA_ERROR_INVALID_DEVICE);
                if (access[index].flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE)
                    mapping->open_to.insert(access[index].location.id);
            }
    });
}

CUresult cuMemExportToShareableHandle(void* file, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType type, unsigned long long /*flags*/) {
    return answer([&] {
        expect(chunk_of(handle)->is_exportable && type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, invalid,
               "that type of handle was not requested");
        fail_if(is_set("FAKE_CUDA_NO_IPC"), CUDA_ERROR_NOT_SUPPORTED);
        *static_cast<int*>(file) = dup(chunk_of(handle)->file.get());
    });
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle* handle, void* file,
                                        CUmemAllocationHandleType type) {
    return answer([&] {
        const int own = dup(static_cast<int>(number(file)));
        expect(own >= 0 && type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, invalid,
               "that is no descriptor");
        *handle = keep(std::make_shared<Physical>(own));
    });
}

// The dma-buf is the memfd that holds the first byte, with its position at that byte.
CUresult cuMemGetHandleForAddressRange(void* handle, CUdeviceptr start, std::size_t size,
                                       CUmemRangeHandleType type, unsigned long long /*flags*/) {
    return answer([&] {
        current_gpu();
        expect(!is_set("FAKE_CUDA_NO_DMA_BUF"), CUDA_ERROR_NOT_SUPPORTED,
               "the GPU says that it has no dma-buf");
        expect(type == CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD && start % page == 0 && size % page == 0, invalid,
               "a dma-buf is of whole pages");
        const int file = open(path_of(mappings_under(start, size).front()->memory->file.get()).c_str(),
                              O_RDWR | O_CLOEXEC);
        const CUdeviceptr first =
            std::prev(range_touching(start, size)->second.mappings.upper_bound(start))->first;
        lseek(file, static_cast<off_t>(start - first), SEEK_SET);
        *static_cast<int*>(handle) = file;
    });
}
