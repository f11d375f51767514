// Warnings and errors of several libraries that name, or hint at, a cause.

#include "readers/formats.hpp"

namespace wiregap::formats {
namespace {

constexpr auto messages = std::to_array<std::pair<Sign, const char*>>({
    {Sign::no_verbs_library, R"(Failed to open libibverbs\.so\S*)"},
    {Sign::no_rdma_device, "NET/IB ?: No device found"},
    {Sign::gdr_disabled, R"(GPU Direct RDMA Disabled for HCA(?: \d+ '\w+')?)"},
    {Sign::gdr_too_far, R"(GPU Direct RDMA Disabled for GPU \S+ / HCA \S+ \(distance \d+ >=? \d+\))"},
    {Sign::registration_failed,
     R"(ibv_(?:reg_mr|create_cq|create_qp)\w*(?:\([^)]*\))? failed(?: with error|:)? Cannot allocate memory)"},
    {Sign::registration_failed, "Please set max locked memory"},
    {Sign::topology_unreadable, R"(could not read \S+/max_link_speed)"},
    {Sign::topology_file, R"(Loading topology file \S+)"},
    {Sign::protection_error,
     R"((?:error 4|status=4|IBV_WC_LOC_PROT_ERR\(4\)),?(?: \S+){0,6} vendor[ _]err[ =]81\b)"},
    {Sign::retries_exceeded,
     R"((?:error 12|status=12|IBV_WC_RETRY_EXC_ERR\(12\)),?(?: \S+){0,6} vendor[ _]err[ =]\d+)"},
    {Sign::retries_exceeded,
     "(?:transport retry counter exceeded|Transport retry count exceeded|Failed status 12)"},
    {Sign::queue_pair_refused, R"((?:ibv_modify_qp failed|Failed to modify QP \d+ to RTR))"},
    {Sign::incompatible_nics, R"(Remote \w+ device is incompatible with the local \S+)"},
    {Sign::incompatible_nics, "Attempted to (?:connect|merge) incompatible devices"},
    {Sign::shared_memory_full,
     R"((?:Error while creating shared memory segment|failed to extend /dev/shm/nccl-))"},
    {Sign::shared_memory_full, R"(posix_fallocate failed : No space left on device)"},
    {Sign::ucx_emulation, R"(software emulation(?: (?:\d+% on )?tcp/[\w.]+)?)"},
    {Sign::ucx_emulation, R"(rma_am\(tcp/[\w.]+)"},
    {Sign::gds_compat, "running in compatible mode"},
    {Sign::ibgda_failed,
     "(?:init failed for transport: IBGDA|GPU cannot map UAR|cudaHostRegister with IoMemory failed with "
     "error=800)"},
    {Sign::ibgda_works, "NIC handler will be GPU"},
    {Sign::iommu_warning, R"(Missing "?iommu=pt"?)"},
    {Sign::numa_balancing, "NUMA auto balancing enabled"},
    {Sign::cpu_frequency, R"(Conflicting CPU frequency values detected)"},
    {Sign::relaxed_ordering_off, "Relaxed ordering disabled"},
    {Sign::nvlink_unused, R"(P2P is disabled between NVLINK connected GPUs \d+ and \d+)"},
    {Sign::nvls_unavailable, "NVLS multicast support is not available"},
});

}  // namespace

void read_signs(Scanner& scan, Paste& paste) {
    for (const auto& [sign, pattern] : messages)
        scan.on(pattern, [&, sign = sign](const Match& m) { paste.add_sign(sign, m[0]); });
}

}  // namespace wiregap::formats
