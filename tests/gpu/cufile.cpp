#include <cufile.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <map>
#include <set>
#include <vector>

#include "stand_in.hpp"

using namespace fake;

namespace {

constexpr unsigned largest_batch = 128;

struct Batch {
    unsigned room;
    std::vector<CUfileIOParams_t> waiting{};
};

std::map<const void*, std::size_t> buffers;
std::map<CUfileHandle_t, int> files;
std::set<CUstream> registered_streams;
int stats_level = 0;
std::uint64_t counted_requests = 0;

CUfileError_t status(auto body, const char* call = __builtin_FUNCTION()) {
    return {answer<CUfileOpError>(body, call), CUDA_SUCCESS};
}

// A count of bytes, or -1 with errno, or minus one of cuFile's codes.
ssize_t transfer(CUfileOpcode_t way, CUfileHandle_t file, const void* base, std::size_t size, off_t in_file,
                 off_t in_memory) {
    std::byte* memory = nullptr;
    int descriptor = -1;
    const int code = answer<int>([&] {
        expect(files.contains(file), CU_FILE_HANDLE_NOT_REGISTERED, "the file is not registered");
        // Any other address would go through a bounce buffer.
        expect(buffers.contains(base), CU_FILE_MEMORY_NOT_REGISTERED,
               "the base is the address that was registered");
        expect(in_memory >= 0 && static_cast<std::size_t>(in_memory) + size <= buffers.at(base),
               CU_FILE_INVALID_MAPPING_RANGE, "the request lies within the registered buffer");
        memory = for_copy(static_cast<const std::byte*>(base) + in_memory, size);
        descriptor = files.at(file);
        if (stats_level == 3) ++counted_requests;
    });
    if (code != 0) return -code;
    return way == CUFILE_READ ? pread(descriptor, memory, size, in_file)
                              : pwrite(descriptor, memory, size, in_file);
}

// The arguments are read only when the stream gets there.
CUfileError_t transfer_later(CUfileOpcode_t way, CUfileHandle_t file, const void* base,
                             const std::size_t* size, const off_t* in_file, const off_t* in_memory,
                             ssize_t* result, CUstream stream) {
    return status([&] {
        expect(is_set("CUFILE_ENV_PATH_JSON") || std::filesystem::exists("/etc/cufile.json"),
               CU_FILE_ASYNC_NOT_SUPPORTED, "streams need the threads that a cufile.json gives");
        enqueue(stream, [=] {
            *result = transfer(way, file, base, *size, *in_file, *in_memory);
            return true;
        });
    });
}

}  // namespace

CUfileError_t cuFileGetVersion(int* version) {
    return status([&] { *version = WIREGAP_CUFILE_VERSION; });
}

CUfileError_t cuFileDriverOpen() {
    return status(
        [] { close(open(setting("CUFILE_LOGFILE_PATH", "cufile.log").c_str(), O_CREAT | O_WRONLY, 0600)); });
}

CUfileError_t cuFileDriverGetProperties(CUfileDrvProps_t* driver) {
    return status([&] {
        *driver = {};
        driver->nvfs.dstatusflags = is_set("FAKE_CUFILE_COMPAT") ? 0 : 1U << CU_FILE_NVME_SUPPORTED;
        driver->nvfs.dcontrolflags = is_set("FAKE_CUFILE_COMPAT") ? 1U << CU_FILE_ALLOW_COMPAT_MODE : 0;
    });
}

CUfileError_t cuFileHandleRegister(CUfileHandle_t* file, CUfileDescr_t* description) {
    return status([&] {
        const int descriptor = description->handle.fd;
        expect(description->type == CU_FILE_HANDLE_TYPE_OPAQUE_FD && fcntl(descriptor, F_GETFD) >= 0,
               CU_FILE_INVALID_VALUE, "that is no descriptor");
        expect(std::filesystem::exists(
                   std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor))),
               CU_FILE_INVALID_FILE_OPEN_FLAG, "the file is opened again by its name");
        *file = reinterpret_cast<CUfileHandle_t>(std::intptr_t{descriptor});
        expect(files.emplace(*file, descriptor).second, CU_FILE_HANDLE_ALREADY_REGISTERED,
               "a descriptor is registered once");
    });
}

void cuFileHandleDeregister(CUfileHandle_t file) {
    status(
        [&] { expect(files.erase(file) == 1, CU_FILE_HANDLE_NOT_REGISTERED, "the file is not registered"); });
}

CUfileError_t cuFileBufRegister(const void* base, std::size_t size, int flags) {
    return status([&] {
        current_gpu();
        for_copy(base, size);
        expect(size != 0 && flags == 0, CU_FILE_INVALID_VALUE, "a buffer has a size and no flags");
        expect(buffers.emplace(base, size).second, CU_FILE_MEMORY_ALREADY_REGISTERED,
               "an address is registered once");
    });
}

CUfileError_t cuFileBufDeregister(const void* base) {
    return status([&] {
        expect(buffers.erase(base) == 1, CU_FILE_MEMORY_NOT_REGISTERED, "the buffer is not registered");
    });
}

ssize_t cuFileRead(CUfileHandle_t file, void* base, std::size_t size, off_t in_file, off_t in_memory) {
    if (answer(current_gpu) != CUDA_SUCCESS) return -CU_FILE_CUDA_DRIVER_ERROR;
    return transfer(CUFILE_READ, file, base, size, in_file, in_memory);
}

ssize_t cuFileWrite(CUfileHandle_t file, const void* base, std::size_t size, off_t in_file, off_t in_memory) {
    if (answer(current_gpu) != CUDA_SUCCESS) return -CU_FILE_CUDA_DRIVER_ERROR;
    return transfer(CUFILE_WRITE, file, base, size, in_file, in_memory);
}

CUfileError_t cuFileBatchIOSetUp(CUfileBatchHandle_t* batch, unsigned room) {
    return status([&] {
        expect(room != 0 && room <= largest_batch, CU_FILE_INTERNAL_ERROR, "a batch has 1 to 128 requests");
        *batch = new Batch{room};
    });
}

CUfileError_t cuFileBatchIOSubmit(CUfileBatchHandle_t handle, unsigned count, CUfileIOParams_t* requests,
                                  unsigned flags) {
    return status([&] {
        Batch& batch = *static_cast<Batch*>(handle);
        expect(count != 0 && batch.waiting.size() + count <= batch.room && flags == 0, CU_FILE_BATCH_FULL,
               "the batch has no room");
        batch.waiting.insert(batch.waiting.end(), requests, requests + count);
    });
}

// The time runs out after three requests, which end in reverse order.
CUfileError_t cuFileBatchIOGetStatus(CUfileBatchHandle_t handle, unsigned least, unsigned* count,
                                     CUfileIOEvents_t* events, timespec* timeout) {
    return status([&] {
        Batch& batch = *static_cast<Batch*>(handle);
        expect(least <= *count && *count <= batch.room, CU_FILE_INVALID_VALUE,
               "min_nr <= nr <= the batch's size");
        *count =
            std::min({*count, timeout != nullptr ? 3 : least, static_cast<unsigned>(batch.waiting.size())});
        for (unsigned done = 0; done < *count; ++done, batch.waiting.pop_back()) {
            const CUfileIOParams_t& request = batch.waiting.back();
            const auto& [base, in_file, in_memory, size] = request.u.batch;
            const ssize_t result = transfer(request.opcode, request.fh, base, size, in_file, in_memory);
            events[done] = {request.cookie, result < 0 ? CUFILE_FAILED : CUFILE_COMPLETE,
                            static_cast<std::size_t>(result == -1 ? -errno : result)};
        }
    });
}

CUfileError_t cuFileBatchIOCancel(CUfileBatchHandle_t batch) {
    return status([&] { static_cast<Batch*>(batch)->waiting.clear(); });
}

void cuFileBatchIODestroy(CUfileBatchHandle_t batch) { delete static_cast<Batch*>(batch); }

CUfileError_t cuFileStreamRegister(CUstream stream, unsigned flags) {
    return status([&] {
        gpu_of(stream);
        expect(flags < 16 && registered_streams.insert(stream).second, CU_FILE_INVALID_VALUE,
               "a stream is registered once");
    });
}

CUfileError_t cuFileStreamDeregister(CUstream stream) {
    return status([&] {
        expect(registered_streams.erase(stream) == 1, CU_FILE_INVALID_VALUE, "the stream is not registered");
    });
}

CUfileError_t cuFileReadAsync(CUfileHandle_t file, void* base, std::size_t* size, off_t* in_file,
                              off_t* in_memory, ssize_t* result, CUstream stream) {
    return transfer_later(CUFILE_READ, file, base, size, in_file, in_memory, result, stream);
}

CUfileError_t cuFileWriteAsync(CUfileHandle_t file, void* base, std::size_t* size, off_t* in_file,
                               off_t* in_memory, ssize_t* result, CUstream stream) {
    return transfer_later(CUFILE_WRITE, file, base, size, in_file, in_memory, result, stream);
}

#if WIREGAP_CUFILE_VERSION >= 1150
CUfileError_t cuFileGetParameterBool(CUFileBoolConfigParameter_t /*param*/, bool* value) {
    return status([&] { *value = false; });
}
CUfileError_t cuFileStatsStart() { return {}; }
CUfileError_t cuFileGetStatsLevel(int* level) {
    return status([&] { *level = stats_level; });
}
CUfileError_t cuFileSetStatsLevel(int level) {
    return status([&] { stats_level = level; });
}

CUfileError_t cuFileGetStatsL3(CUfileStatsLevel3_t* stats) {
    return status([&] {
        expect(stats_level == 3, CU_FILE_INVALID_VALUE, "level 3 must be on");
        *stats = {};
        stats->num_gpus = 1;
        CUfilePerGpuStats_t& gpu = stats->per_gpu_stats[0];
        (is_set("FAKE_CUFILE_COMPAT") ? gpu.n_posix_reads : gpu.n_nvfs_reads) = counted_requests;
    });
}
#endif
