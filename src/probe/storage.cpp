#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <sstream>

#include "probe/files.hpp"
#include "probe/pci.hpp"
#include "probe/probe.hpp"

namespace wiregap {
namespace {

std::string word_after(const std::string& key, std::istream&& words) {
    std::string word;
    while (words >> word && word != key) {
    }
    return words >> word ? word : "";
}

std::string file_system_of(int file) {
    const std::string mount = word_after("mnt_id:", std::ifstream(fmt::format("/proc/self/fdinfo/{}", file)));
    std::ifstream mounts("/proc/self/mountinfo");
    for (std::string line; std::getline(mounts, line);)
        if (line.starts_with(mount + ' ')) return word_after("-", std::istringstream(line));
    return "";
}

}  // namespace

void probe_storage(int file, Storage& storage) {
    struct stat status {};
    fstat(file, &status);
    if (!S_ISBLK(status.st_mode)) storage.file_system = file_system_of(file);
    storage.is_in_memory = storage.file_system == "tmpfs" || storage.file_system == "ramfs";
    const dev_t number = S_ISBLK(status.st_mode) ? status.st_rdev : status.st_dev;
    std::error_code ignored;
    fs::path drive =
        fs::canonical(fmt::format("/sys/dev/block/{}:{}", major(number), minor(number)), ignored);
    if (drive.empty()) return;
    if (is_there(drive / "partition")) drive = drive.parent_path();
    storage.device = drive.filename();
    if (storage.device.starts_with("nvme")) storage.pcie = links_to(drive / "device/device");
}

std::optional<std::uint64_t> fetched_bytes() {
    const std::string count = word_after("read_bytes:", std::ifstream("/proc/self/io"));
    return count.empty() ? std::nullopt : std::optional(std::stoull(count));
}

}  // namespace wiregap
