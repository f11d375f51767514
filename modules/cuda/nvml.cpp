// The library comes with the driver and its header does not, so the few calls are spelled out here.

#include "cuda/nvml.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

namespace wiregap::nvml {
namespace {

struct PciInfo {
    std::array<char, 16> short_name;
    unsigned domain, bus, device, id, subsystem;
    std::array<char, 32> name;
};

struct FabricInfo {
    std::array<unsigned char, 16> cluster;
    int status;
    unsigned clique;
    unsigned char state;
};

struct FieldValue {
    unsigned field, scope;
    long long timestamp, latency;
    int type, status;
    unsigned long long value;
};

struct MemoryInfo {
    unsigned long long total, free, used;
};

template <class... Arguments>
bool call_in(void* library, const char* name, Arguments... arguments) {
    void* function = library != nullptr ? dlsym(library, name) : nullptr;
    return function != nullptr && reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0;
}

void* library() {
    static void* const started = [] {
        void* loaded = dlopen("libnvidia-ml.so.1", RTLD_NOW);
        return call_in(loaded, "nvmlInit_v2") ? loaded : nullptr;
    }();
    return started;
}

// Whether it was answered.
bool ask(const std::string& address, const char* name, auto... arguments) {
    void* device = nullptr;
    return call_in(library(), "nvmlDeviceGetHandleByPciBusId_v2", address.c_str(), &device) &&
           call_in(library(), name, device, arguments...);
}

// Nothing for a link that the GPU does not have. The second way is the one that NCCL takes from Hopper on.
std::optional<bool> is_link_active(const std::string& address, unsigned link) {
    constexpr unsigned state_of_a_link = 165;
    if (unsigned state = 0; ask(address, "nvmlDeviceGetNvLinkState", link, &state)) return state != 0;
    FieldValue field{state_of_a_link, link, 0, 0, 0, 0, 0};
    if (!ask(address, "nvmlDeviceGetFieldValues", 1, &field) || field.status != 0) return std::nullopt;
    return static_cast<unsigned>(field.value) != 0;
}

}  // namespace

void count_nvlinks(Gpu& gpu) {
    constexpr unsigned most_links = 64, is_switch = 2;
    for (unsigned link = 0; link < most_links; ++link) {
        const auto is_active = is_link_active(gpu.address, link);
        if (!is_active) continue;
        ++(*is_active ? gpu.all_nvlinks : gpu.nvlinks_down);
        if (!*is_active) continue;
        unsigned remote = 0;
        ask(gpu.address, "nvmlDeviceGetNvLinkRemoteDeviceType", link, &remote);
        // A switch that this machine cannot see has no address.
        if (PciInfo pci{}; remote != is_switch &&
                           ask(gpu.address, "nvmlDeviceGetNvLinkRemotePciInfo_v2", link, &pci) &&
                           pci.device < 32) {
            ++gpu.nvlinks_to[fmt::format("{:04x}:{:02x}:{:02x}.0", pci.domain, pci.bus, pci.device)];
        } else {
            ++gpu.nvlinks_to_switches;
        }
    }
}

std::optional<unsigned> nvlink_domain(const std::string& address) {
    constexpr unsigned char completed = 3;
    FabricInfo fabric{};
    // A node with switches of its own has a cluster of zeros.
    if (!ask(address, "nvmlDeviceGetGpuFabricInfo", &fabric) || fabric.state != completed ||
        fabric.status != 0 || fabric.cluster == decltype(fabric.cluster){})
        return std::nullopt;
    unsigned domain = fabric.clique;
    for (const unsigned char byte : fabric.cluster) domain = domain * 257 + byte;
    return domain;
}

// Idling and the power cap lower the clock of every healthy GPU, and the plain "HW Slowdown" also shows
// whenever the clock changes. Those are left out.
std::optional<std::vector<std::string>> throttles(const std::string& address) {
    unsigned long long reasons = 0;
    if (!ask(address, "nvmlDeviceGetCurrentClocksEventReasons", &reasons) &&
        !ask(address, "nvmlDeviceGetCurrentClocksThrottleReasons", &reasons))
        return std::nullopt;
    std::vector<std::string> names;
    for (const auto& [bit, name] : {std::pair(0x20U, "SW Thermal Slowdown"),
                                    {0x40, "HW Thermal Slowdown"},
                                    {0x80, "HW Power Brake Slowdown"}})
        if ((reasons & bit) != 0) names.emplace_back(name);
    return names;
}

std::optional<PcieLink> pcie_link(const std::string& address) {
    constexpr std::array gigatransfers{0.0, 2.5, 5.0, 8.0, 16.0, 32.0, 64.0, 128.0};
    unsigned generation = 0, best = 0, width = 0, widest = 0;
    if (!ask(address, "nvmlDeviceGetCurrPcieLinkGeneration", &generation) ||
        !ask(address, "nvmlDeviceGetMaxPcieLinkGeneration", &best) ||
        !ask(address, "nvmlDeviceGetCurrPcieLinkWidth", &width) ||
        !ask(address, "nvmlDeviceGetMaxPcieLinkWidth", &widest) ||
        std::max(generation, best) >= gigatransfers.size())
        return std::nullopt;
    return if_believable({address, gigatransfers[generation], width, gigatransfers[best], widest});
}

Bytes free_memory(const std::string& address) {
    MemoryInfo memory{};
    return {ask(address, "nvmlDeviceGetMemoryInfo", &memory) ? memory.free : 0};
}

}  // namespace wiregap::nvml
