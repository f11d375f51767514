#include <cstring>

#include "probe/files.hpp"
#include "probe/probe.hpp"

namespace wiregap {
namespace {

// Only x86 has the flag.
std::optional<bool> is_virtual(const fs::path& root) {
    std::ifstream file(root / "proc/cpuinfo");
    for (std::string line; std::getline(file, line) && !line.empty();)
        if (line.starts_with("flags")) return line.find(" hypervisor") != std::string::npos;
    return std::nullopt;
}

// NVIDIA's open driver exports GPU memory as a dma-buf, which RDMA takes from Linux 5.12 on.
std::optional<bool> has_dma_buf(const fs::path& root) {
    const std::string driver = first_line(root / "proc/driver/nvidia/version");
    const std::string release = first_line(root / "proc/sys/kernel/osrelease");
    if (driver.empty()) return std::nullopt;
    if (driver.find("Open Kernel") == std::string::npos) return false;
    // A distribution may have added it to an older one.
    return strverscmp(release.c_str(), "5.12") >= 0 ? std::optional(true) : std::nullopt;
}

}  // namespace

System read_system(const fs::path& root) {
    System system{.virtual_machine = is_virtual(root),
                  .peer_memory = is_there(root / "sys/module/nvidia_peermem") ||
                                 is_there(root / "sys/module/nv_peer_mem") ||
                                 !entries_of(root / "sys/kernel/mm/memory_peers").empty(),
                  .dma_buf = has_dma_buf(root),
                  .verbs_devices = std::ranges::any_of(
                      entries_of(root / "dev/infiniband"),
                      [](const fs::path& file) { return file.filename().string().starts_with("uverbs"); }),
                  .memlock = lockable_memory().value_or(unlimited)};
    if (const auto mode = leading_number<unsigned>(root / "proc/sys/kernel/numa_balancing"))
        system.numa_balancing = *mode != 0;
    const auto has_cpus = [](const fs::path& node) { return !first_line(node / "cpulist").empty(); };
    system.numa_nodes =
        std::max(std::ranges::count_if(entries_of(root / "sys/devices/system/node"), has_cpus), 1L);
    std::error_code error;
    if (const fs::space_info space = fs::space(root / "dev/shm", error); !error)
        system.shared_memory = space.capacity == 0 ? unlimited : Bytes{space.capacity};
    const fs::path frequency = root / "sys/devices/system/cpu/cpu0/cpufreq";
    if (const std::string governor = first_line(frequency / "scaling_governor"); !governor.empty())
        system.governor = governor + " (" + first_line(frequency / "scaling_driver") + ")";
    return system;
}

}  // namespace wiregap
