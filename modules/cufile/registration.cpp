#include "cufile/registration.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <atomic>
#include <fstream>
#include <mutex>

#include "base/environment.hpp"
#include "base/strings.hpp"

namespace wiregap::cufile {
namespace {

std::string log_path() { return from_environment("CUFILE_LOGFILE_PATH").value_or(""); }

// Its start logs errors that mean nothing, so only what follows the latest registration is quoted.
std::atomic<std::streamoff> log_start;

// The driver is never closed, since opening it takes about a second.
void open_driver() {
    static const CUfileError_t opened = cuFileDriverOpen();
    require(opened, "cuFileDriverOpen");
}

// cuFile takes each address only once, and plans that are open together start at the same ones.
struct KnownBuffer {
    std::size_t size = 0, users = 0;
};
std::mutex registering;
std::map<void*, KnownBuffer> known_buffers;

void release_buffer(void* base) {
    const std::scoped_lock lock(registering);
    if (--known_buffers[base].users != 0) return;
    cuFileBufDeregister(base);
    known_buffers.erase(base);
}

Registration register_buffer(std::span<std::byte> memory) {
    const std::scoped_lock lock(registering);
    KnownBuffer& known = known_buffers[memory.data()];
    if (known.size < memory.size()) {
        if (std::exchange(known.size, 0) != 0) cuFileBufDeregister(memory.data());
        require(cuFileBufRegister(memory.data(), memory.size(), 0),
                "cuFileBufRegister of " + text(Bytes{memory.size()}));
        known.size = memory.size();
    }
    ++known.users;
    return {memory.data(), release_buffer};
}

}  // namespace

std::string explain(int code) {
    std::string errors;
    std::ifstream log(log_path());
    log.seekg(log_start.load());
    for (std::string line; errors.size() < 200 && std::getline(log, line);) {
        const std::size_t at = line.find("ERROR ");
        if (at == std::string::npos) continue;
        line.erase(0, line.find_first_not_of(' ', at + sizeof "ERROR"));
        if (!contains(errors, line)) errors += (errors.empty() ? "; its log says: " : "; ") + line;
    }
    return CUFILE_ERRSTR(code) + errors +
           (code == CU_FILE_HANDLE_NOT_REGISTERED ? "; it wants a file system such as ext4 or xfs, and in a "
                                                    "container /run/udev, unless CUFILE_EXPERIMENTAL_FS=1"
                                                  : "");
}

void require(CUfileError_t status, std::string_view call) {
    if (status.err == CU_FILE_SUCCESS) return;
    throw RunError(fmt::format(
        "{}{}: {}", call,
        IS_CUDA_ERR(status) ? fmt::format(" (CUDA error {})", static_cast<int>(status.cu_err)) : "",
        explain(status.err)));
}

// cuFile also registers each descriptor only once, so this uses one of its own.
Registered::Registered(const DiskSpec& spec)
    : file_(or_throw(fcntl(spec.file, F_DUPFD_CLOEXEC, 0), "cannot duplicate the file's descriptor")) {
    open_driver();
    log_start = std::ifstream(log_path(), std::ios::ate).tellg();
    CUfileDescr_t description{};
    description.type = CU_FILE_HANDLE_TYPE_OPAQUE_FD;
    description.handle.fd = file_.get();
    CUfileHandle_t handle = nullptr;
    require(cuFileHandleRegister(&handle, &description), "cuFileHandleRegister");
    handle_.reset(handle);

    for (unsigned slot = 0; slot < spec.plan.settings.depth; ++slot)
        slots_.push_back(register_buffer(spec.slot(slot)));
}

}  // namespace wiregap::cufile
