#include "cufile/registration.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>

#include <fstream>
#include <mutex>

#include "model/environment.hpp"

namespace wiregap::cufile {
namespace {

// cuFile would leave a cufile.log in the current folder. Empty if the user has asked for a log.
const std::string& own_log() {
    static const std::string path = [] {
        if (from_environment("CUFILE_LOGFILE_PATH") || from_environment("CUFILE_LOGGING_LEVEL") ||
            from_environment("CUFILE_ENV_PATH_JSON"))
            return std::string();
        std::string made = fmt::format("/proc/self/fd/{}",
                                       or_throw(memfd_create("cufile.log", MFD_CLOEXEC), "memfd_create"));
        set_environment("CUFILE_LOGFILE_PATH", made);
        return made;
    }();
    return path;
}

// For good, since it takes about a second.
void open_driver() {
    static const CUfileError_t opened = (own_log(), cuFileDriverOpen());
    require(opened, "cuFileDriverOpen");
}

// cuFile takes each address only once, and plans that are open together start at the same ones.
struct KnownBuffer {
    std::size_t size = 0, users = 0;
};
std::mutex registering;
std::map<void*, KnownBuffer> known_buffers;

}  // namespace

std::string explain(int code) {
    std::string last;
    std::ifstream log(own_log());
    for (std::string line; std::getline(log, line);)
        if (const std::size_t at = line.find("ERROR "); at != std::string::npos)
            last = line.substr(std::min(line.find_first_not_of(' ', at + sizeof "ERROR"), line.size()));
    return CUFILE_ERRSTR(code) + (last.empty() ? "" : "; the last error in its log is: " + last);
}

void require(CUfileError_t status, std::string_view call) {
    if (status.err == CU_FILE_SUCCESS) return;
    throw RunError(fmt::format(
        "{}{}: {}", call,
        IS_CUDA_ERR(status) ? fmt::format(" (CUDA error {})", static_cast<int>(status.cu_err)) : "",
        explain(status.err)));
}

// It takes each descriptor only once too, so this has one of its own.
Registered::Registered(const DiskSpec& spec)
    : file_(or_throw(fcntl(spec.file, F_DUPFD_CLOEXEC, 0), "cannot duplicate the file's descriptor")),
      base_(spec.memory.bytes.data()) {
    open_driver();
    CUfileDescr_t description{};
    description.type = CU_FILE_HANDLE_TYPE_OPAQUE_FD;
    description.handle.fd = file_.get();
    CUfileHandle_t handle = nullptr;
    require(cuFileHandleRegister(&handle, &description), "cuFileHandleRegister");
    handle_.reset(handle);

    const std::scoped_lock lock(registering);
    KnownBuffer& known = known_buffers[base_];
    if (const Bytes size = spec.plan.size * spec.plan.settings.depth; known.size < size.count) {
        if (std::exchange(known.size, 0) != 0) cuFileBufDeregister(base_);
        require(cuFileBufRegister(base_, size.count, 0), "cuFileBufRegister of " + text(size));
        known.size = size.count;
    }
    ++known.users;
}

Registered::~Registered() {
    const std::scoped_lock lock(registering);
    if (--known_buffers[base_].users != 0) return;
    cuFileBufDeregister(base_);
    known_buffers.erase(base_);
}

}  // namespace wiregap::cufile
