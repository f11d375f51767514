#include "cli/destination.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <array>
#include <charconv>
#include <random>

#include "base/descriptor.hpp"
#include "base/errors.hpp"

namespace wiregap {
namespace {

namespace fs = std::filesystem;

// The kernel's own limit, past which it takes the links for a loop.
constexpr int most_symbolic_links = 40;

void copy_permissions(const fs::path& model, const Descriptor& file, const std::string& name) {
    struct stat status {};
    if (stat(model.c_str(), &status) != 0) return;
    // Only root may give a file away, but its owner may give it to a group.
    for (const uid_t owner : {status.st_uid, static_cast<uid_t>(-1)})
        if (fchown(file.get(), owner, status.st_gid) == 0) break;
    // Without its access control list, the same mode would give the whole group what the list gave to some.
    constexpr const char* list_name = "system.posix_acl_access";
    std::array<char, 1U << 16U> list{};
    if (const ssize_t size = getxattr(model.c_str(), list_name, list.data(), list.size()); size > 0)
        or_throw(fsetxattr(file.get(), list_name, list.data(), static_cast<std::size_t>(size), 0),
                 "cannot keep the permissions of " + name);
    else
        fremovexattr(file.get(), list_name);
    // A file system without modes, such as FAT, refuses this, and has nothing to keep.
    fchmod(file.get(), status.st_mode & ACCESSPERMS);
}

}  // namespace

Destination::Destination(std::string name) : name_(std::move(name)) {
    std::error_code error;
    const fs::path own_descriptors = fs::canonical("/proc/self/fd", error);
    path_ = fs::absolute(name_ == "-" ? "/proc/self/fd/1" : name_, error);
    for (int links = 0; links < most_symbolic_links; ++links) {
        const fs::path folder = fs::canonical(path_.parent_path(), error);
        if (error) break;
        const std::string last = path_.filename();
        path_ = folder / last;
        if (folder == own_descriptors) {
            std::from_chars(last.data(), last.data() + last.size(), descriptor_.emplace(-1));
            break;
        }
        if (!fs::is_symlink(path_, error)) break;
        path_ = folder / fs::read_symlink(path_, error);
    }
    if (name_ == "-") descriptor_ = STDOUT_FILENO;
}

bool Destination::is_stream() const {
    std::error_code error;
    return descriptor_ || fs::is_other(path_, error);
}

bool Destination::is_same_as(const Destination& other) const {
    std::error_code error;
    return path_ == other.path_ ||
           (fs::is_regular_file(path_, error) && fs::equivalent(path_, other.path_, error));
}

std::optional<Destination::Version> Destination::version() const {
    struct stat status {};
    if (stat(path_.c_str(), &status) != 0) return std::nullopt;
    return Version{status.st_dev, status.st_ino, status.st_size, status.st_mtim.tv_sec,
                   status.st_mtim.tv_nsec};
}

std::optional<std::string> Destination::obstacle() const {
    const auto last_error = [] { return std::generic_category().message(errno); };
    if (descriptor_) {
        const int flags = fcntl(*descriptor_, F_GETFL);
        return flags < 0 || (flags & O_ACCMODE) == O_RDONLY ? std::optional("it is not open for writing")
                                                            : std::nullopt;
    }
    if (struct stat status{}; stat(path_.c_str(), &status) == 0) {
        if (S_ISDIR(status.st_mode)) return "it is a folder";
        if (S_ISBLK(status.st_mode)) return "it is a block device, whose contents would be destroyed";
        // The mode is looked at too, since access() lets root write anything.
        if (S_ISREG(status.st_mode) && (status.st_mode & (S_IWUSR | S_IWGRP | S_IWOTH)) == 0)
            return "it is read-only";
        if (access(path_.c_str(), W_OK) != 0) return last_error();
        if (!S_ISREG(status.st_mode)) return std::nullopt;
    } else if (errno != ENOENT) {
        return last_error();
    }
    return access(path_.parent_path().c_str(), W_OK) != 0 ? std::optional(last_error()) : std::nullopt;
}

void Destination::write(std::string_view contents, const fs::path& model) const {
    if (descriptor_) return write_all(*descriptor_, contents, name_ == "-" ? "to standard output" : name_);
    if (is_stream()) {
        const Descriptor stream(or_throw(open(path_.c_str(), O_WRONLY | O_CLOEXEC), "cannot write " + name_));
        return write_all(stream.get(), contents, name_);
    }
    const fs::path draft = path_.parent_path() / fmt::format(".wiregap-{:08x}.tmp", std::random_device()());
    // Until it has the model's permissions, nobody else may open it.
    const mode_t mode = fs::exists(model) ? S_IRUSR | S_IWUSR : DEFFILEMODE;
    Descriptor file(or_throw(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode),
                             "cannot write " + name_));
    try {
        copy_permissions(model, file, name_);
        write_all(file.get(), contents, name_);
        // NFS reports a full disk only now.
        or_throw(close(file.release()), "cannot write " + name_);
        or_throw(std::rename(draft.c_str(), path_.c_str()), "cannot write " + name_);
    } catch (const std::exception&) {
        unlink(draft.c_str());
        throw;
    }
}

void write_all(int fd, std::string_view contents, const std::string& where) {
    while (!contents.empty())
        contents.remove_prefix(static_cast<std::size_t>(
            or_throw(write(fd, contents.data(), contents.size()), "cannot write " + where)));
}

}  // namespace wiregap
