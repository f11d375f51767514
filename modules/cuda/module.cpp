#include <fmt/core.h>

#include "backend/contract.hpp"
#include "base/environment.hpp"
#include "base/strings.hpp"
#include "cuda/context.hpp"
#include "cuda/nvml.hpp"
#include "probe/pci.hpp"

namespace wiregap::cuda {
namespace {

std::mutex opening;
// Never destroyed: the driver has gone by then.
auto& contexts = *new std::map<unsigned, Context>;

std::string version_text(int code) { return fmt::format("{}.{}", code / 1000, code % 1000 / 10); }

int driver_version() {
    int version = 0;
    cuDriverGetVersion(&version);
    return version;
}

// Starts the driver, which makes no context.
std::vector<CUdevice> devices() {
    const CUresult started = cuInit(0);
    if (started == CUDA_ERROR_STUB_LIBRARY)
        throw RunError(
            "libcuda.so.1 is the toolkit's stub, not the driver's; take its folder out of LD_LIBRARY_PATH");
    int count = 0;
    if (started != CUDA_ERROR_NO_DEVICE) {
        require(started, "cuInit");
        require(cuDeviceGetCount(&count), "cuDeviceGetCount");
    }
    if (const auto visible = from_environment("CUDA_VISIBLE_DEVICES"); count == 0)
        throw RunError("NVIDIA's driver finds no GPU" +
                       (visible ? " among CUDA_VISIBLE_DEVICES=" + *visible : ""));
    if (driver_version() / 1000 < CUDA_VERSION / 1000)
        throw RunError(
            fmt::format("NVIDIA's driver is for CUDA {}, and this build's kernels need {}; update it, or "
                        "build with an older toolkit",
                        version_text(driver_version()), CUDA_VERSION / 1000));
    std::vector<CUdevice> all(static_cast<std::size_t>(count));
    for (int number = 0; CUdevice & device : all) require(cuDeviceGet(&device, number++), "cuDeviceGet");
    return all;
}

std::string model_of(CUdevice device) {
    std::array<char, 256> name{};
    require(cuDeviceGetName(name.data(), name.size() - 1, device), "cuDeviceGetName");
    return name.data();
}

// 90 for compute capability 9.0
int capability_of(CUdevice device) {
    return 10 * attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
           attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

std::string describe() {
    constexpr int oldest = CUDA_VERSION >= 13000 ? 75 : 50;
    std::map<std::string, unsigned> models;
    bool runs = false;
    for (const CUdevice device : devices()) {
        ++models[model_of(device)];
        runs = runs || capability_of(device) >= oldest;
    }
    std::string list;
    for (const auto& [model, count] : models)
        list += fmt::format("{}{} x {}", list.empty() ? "" : ", ", count, model);
    if (!runs)
        throw RunError(fmt::format("CUDA {} has no kernels for {}; build with an older toolkit",
                                   CUDA_VERSION / 1000, list));
    return fmt::format("driver for CUDA {}, {}", version_text(driver_version()), list);
}

// By the GPU's generation, since NVML gives the signalling rate, which no payload reaches.
std::optional<ByteRate> nvlink_rate_of(CUdevice device) {
    static const std::map<int, double> rates{{60, 20e9},      {70, 25e9}, {75, 25e9},  {80, 25e9},
                                             {86, 14.0625e9}, {90, 25e9}, {100, 50e9}, {103, 50e9}};
    const auto found = rates.find(capability_of(device));
    return found != rates.end() ? std::optional(ByteRate{found->second}) : std::nullopt;
}

// An integrated GPU shares the host's memory, whose clock it reports in other terms.
std::optional<ByteRate> memory_rate_of(CUdevice device) {
    const double transfers = 2e3 * attribute(device, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE);
    const ByteRate rate{transfers * attribute(device, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8};
    return rate.bytes_per_s > 0 && attribute(device, CU_DEVICE_ATTRIBUTE_INTEGRATED) == 0
               ? std::optional(rate)
               : std::nullopt;
}

// What does not change, and takes long to ask.
std::vector<Gpu> survey(const std::vector<CUdevice>& all) {
    std::vector<Gpu> gpus;
    for (const CUdevice device : all) {
        std::array<char, 32> address{};
        require(cuDeviceGetPCIBusId(address.data(), address.size() - 1, device), "cuDeviceGetPCIBusId");
        gpus.push_back({.name = "",
                        .model = model_of(device),
                        .address = lower_case(address.data()),
                        .memory_rate = memory_rate_of(device)});
    }

    for (std::size_t number = 0; number < gpus.size(); ++number) {
        Gpu& gpu = gpus[number];
        nvml::count_nvlinks(gpu);
        gpu.nvlink_domain = nvml::nvlink_domain(gpu.address);
        // CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED, which toolkits and drivers before 12.1 do not know.
        if (int has_it = 0;
            cuDeviceGetAttribute(&has_it, static_cast<CUdevice_attribute>(132), all[number]) == CUDA_SUCCESS)
            gpu.multicast = has_it != 0;
        gpu.name = fmt::format("GPU{}", std::ranges::count_if(gpus, [&](const Gpu& other) {
                                   return other.address < gpu.address;
                               }));
        if (gpu.all_nvlinks != 0) gpu.nvlink_rate = nvlink_rate_of(all[number]);
    }
    return gpus;
}

std::vector<PcieLink> pcie_of(CUdevice device, const std::string& address) {
    // The second holds where C2C or NVLink joins it to the CPU.
    if (attribute(device, CU_DEVICE_ATTRIBUTE_INTEGRATED) != 0 ||
        attribute(device, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES) != 0)
        return {};
    std::vector<PcieLink> links = links_to("/sys/bus/pci/devices/" + address);
    if (const auto own = links.empty() ? nvml::pcie_link(address) : std::nullopt) links.push_back(*own);
    return links;
}

Bytes free_memory_of(unsigned number, const std::string& address) {
    const std::scoped_lock lock(opening);
    if (!contexts.contains(number)) return nvml::free_memory(address);
    const Current held = contexts.at(number).current();
    std::size_t free = 0, total = 0;
    require(cuMemGetInfo(&free, &total), "cuMemGetInfo");
    return {free};
}

std::vector<Gpu> list_all() {
    const std::vector<CUdevice> all = devices();
    static const std::vector<Gpu> surveyed = survey(all);
    std::vector<Gpu> gpus = surveyed;
    // The links first, since the caller may be keeping them busy for only so long.
    for (unsigned number = 0; number < gpus.size(); ++number)
        gpus[number].pcie = pcie_of(all[number], gpus[number].address);
    for (unsigned number = 0; number < gpus.size(); ++number) {
        gpus[number].throttles = nvml::throttles(gpus[number].address);
        gpus[number].free_memory = free_memory_of(number, gpus[number].address);
    }
    return gpus;
}

GpuContext& open_gpu(unsigned number) {
    if (const std::size_t count = devices().size(); number >= count)
        throw RunError(
            fmt::format("there is no cuda:{}: this process sees {}", number, counted(count, "GPU")));
    const std::scoped_lock lock(opening);
    return contexts.try_emplace(number, number).first->second;
}

}  // namespace
}  // namespace wiregap::cuda

extern "C" [[gnu::visibility("default")]] const wiregap::Backend wiregap_backend{
    .describe = wiregap::cuda::describe,
    .list_gpus = wiregap::cuda::list_all,
    .open_gpu = wiregap::cuda::open_gpu};
