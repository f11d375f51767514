#include "job/control/token.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <pwd.h>
#include <sys/stat.h>

#include <array>
#include <thread>

#include "base/descriptor.hpp"
#include "base/environment.hpp"
#include "base/units.hpp"
#include "job/control/sodium.hpp"

namespace wiregap {
namespace {

// A file with fewer characters was cut short or written by hand, and could be guessed.
constexpr std::size_t shortest_token = 32;
// How long NFS may take to show this host a file that another host has just made.
constexpr std::chrono::seconds visibility_timeout{5};

[[noreturn]] void refuse_token_file(const std::string& path, std::string_view why) {
    throw UsageError(
        fmt::format("the token file {} {}. Set {} on all ranks, or let wiregap make a new file: rm {}", path,
                    why, token_variable, path));
}

// Returns nothing if there is no such file.
std::optional<std::string> read_token_file(const std::string& path) {
    const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
    const int error = errno;
    struct stat status {};
    if (!file && (error == ENOENT || lstat(path.c_str(), &status) != 0)) return std::nullopt;
    if (file) or_throw(fstat(file.get(), &status), path);
    if (!S_ISREG(status.st_mode)) refuse_token_file(path, "is not a regular file");
    if (status.st_uid != geteuid()) refuse_token_file(path, "belongs to another user");
    if ((status.st_mode & (S_IRWXG | S_IRWXO)) != 0)
        refuse_token_file(path,
                          fmt::format("is open to other users (mode {:o})", status.st_mode & ACCESSPERMS));
    if (!file) refuse_token_file(path, "cannot be opened: " + std::generic_category().message(error));

    std::string secret(4096, '\0');
    secret.resize(static_cast<std::size_t>(or_throw(read(file.get(), secret.data(), secret.size()), path)));
    // As a shell's $(cat FILE) does, so that the file's content can also be given in the variable.
    secret.erase(secret.find_last_not_of('\n') + 1);
    if (secret.size() < shortest_token) refuse_token_file(path, "is too short to hold a token");
    return secret;
}

// Many ranks, on many hosts, may try this at once. Each writes a whole file under a name of its own, and
// links it to the common name, which succeeds for only one of them, on NFS too. Returns whether the file now
// exists.
bool make_token_file(const std::string& path) {
    std::string draft = path + ".XXXXXX";
    const Descriptor file(mkostemp(draft.data(), O_CLOEXEC));
    if (!file) return false;
    const std::string line = random_token() + '\n';
    const bool exists = write(file.get(), line.data(), line.size()) == std::ssize(line) &&
                        fsync(file.get()) == 0 && (link(draft.c_str(), path.c_str()) == 0 || errno == EEXIST);
    unlink(draft.c_str());
    return exists;
}

// Returns nothing if there is no such file and none can be made.
std::optional<std::string> read_or_make_token_file(const std::string& path) {
    const Clock::time_point deadline = Clock::now() + visibility_timeout;
    if (auto secret = read_token_file(path)) return secret;
    // An NFS client remembers that a name was missing until it sees the folder change, which each try makes
    // it do.
    while (make_token_file(path)) {
        if (auto secret = read_token_file(path)) return secret;
        if (Clock::now() > deadline) refuse_token_file(path, "exists, but this host cannot see it");
        std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
    return read_token_file(path);
}

// Under sudo, HOME may be another user's, where a file of root's would lock that user out. Some sites give
// home folders to root, with write access for the user.
std::optional<std::string> own_home_folder() {
    auto home = from_environment("HOME");
    // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread of this program looks up users
    if (const passwd* user = home ? nullptr : getpwuid(geteuid())) home = user->pw_dir;
    struct stat status {};
    if (!home || stat(home->c_str(), &status) != 0 || (status.st_uid != geteuid() && status.st_uid != 0))
        return std::nullopt;
    return home;
}

}  // namespace

std::string random_token() {
    start_sodium();
    std::array<unsigned char, 32> bytes{};
    randombytes_buf(bytes.data(), bytes.size());
    return fmt::format("{:02x}", fmt::join(bytes, ""));
}

Token find_token(const std::optional<std::string>& carried) {
    // A Secret that was made from a file ends in a newline.
    std::string given = from_environment(token_variable).value_or("");
    given.erase(given.find_last_not_of("\r\n") + 1);
    if (!given.empty()) return {given, token_variable};
    if (carried) return {*carried, "the launcher"};
    if (const auto home = own_home_folder())
        if (const auto secret = read_or_make_token_file(*home + '/' + token_file))
            return {*secret, std::string("~/") + token_file, token_file};
    // A container often has no home folder that can be written. This file still serves the ranks of one host.
    const std::string folder = from_environment("TMPDIR").value_or("/tmp");
    const std::string path = fmt::format("{}/wiregap-token-{}", folder, geteuid());
    if (const auto secret = read_or_make_token_file(path)) return {*secret, path, path};
    throw UsageError(fmt::format(
        "cannot make a token file in the home folder or in {}. Give all ranks the same {}, such as "
        "one that this prints: head -c 24 /dev/urandom | base64",
        folder, token_variable));
}

}  // namespace wiregap
