#include "transport/buffer.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>

#include "model/errors.hpp"
#include "model/units.hpp"

namespace wiregap {
namespace {

std::size_t page_size() { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }

std::uint64_t inode_of(const Descriptor& file) {
    struct stat status {};
    or_throw(fstat(file.get(), &status), "fstat of shared memory");
    return status.st_ino;
}

}  // namespace

Region Region::part(std::size_t offset, std::size_t size) const {
    return {bytes.subspan(offset, size), {handle.pid, handle.fd, handle.inode, handle.offset + offset, size}};
}

void Buffer::Unmap::operator()(std::byte* start) const { munmap(start, size); }

Buffer::Buffer(std::size_t size, Descriptor file, std::size_t file_offset)
    : file_(std::move(file)), mapping_(nullptr, Unmap{std::max<std::size_t>(size, 1)}) {
    const int kind = file_ ? MAP_SHARED | MAP_POPULATE : MAP_PRIVATE | MAP_ANONYMOUS;
    void* start = mmap(nullptr, mapping_.get_deleter().size, PROT_READ | PROT_WRITE, kind, file_.get(),
                       static_cast<off_t>(file_offset));
    if (start == MAP_FAILED) {
        const int code = errno;
        throw_system_error("cannot allocate " + text(Bytes{size}), code);
    }
    mapping_.reset(static_cast<std::byte*>(start));
    region_.bytes = {mapping_.get(), size};
}

Buffer Buffer::make_private(std::size_t size) {
    Buffer buffer(size, Descriptor(), 0);
    madvise(buffer.data(), size, MADV_HUGEPAGE);  // a wish: fewer translations for CPU and NIC
    const std::size_t page = page_size();
    for (std::size_t at = 0; at < size; at += page) buffer.data()[at] = std::byte{0};
    return buffer;
}

Buffer Buffer::make_shared(std::size_t size) {
    Descriptor file(or_throw(memfd_create("wiregap", MFD_CLOEXEC), "memfd_create"));
    // Allocating now turns a shortage into an error here instead of SIGBUS later.
    if (const int code = posix_fallocate(file.get(), 0, static_cast<off_t>(std::max<std::size_t>(size, 1))))
        throw_system_error("cannot allocate " + text(Bytes{size}) + " of shared memory", code);
    const SharedHandle handle{getpid(), file.get(), inode_of(file), 0, size};
    Buffer buffer(size, std::move(file), 0);
    buffer.region_.handle = handle;
    return buffer;
}

Buffer Buffer::attach(const SharedHandle& handle) {
    const std::string path = fmt::format("/proc/{}/fd/{}", handle.pid, handle.fd);
    Descriptor file(open(path.c_str(), O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK));
    if (!file || inode_of(file) != handle.inode)
        throw RunError("cannot open another rank's shared memory at " + path +
                       "; ranks that share memory need one user and one PID namespace");
    const std::size_t lead = handle.offset % page_size();
    Buffer buffer(lead + handle.size, std::move(file), handle.offset - lead);
    buffer.region_.bytes = buffer.region_.bytes.subspan(lead);
    buffer.file_ = Descriptor();
    return buffer;
}

}  // namespace wiregap
