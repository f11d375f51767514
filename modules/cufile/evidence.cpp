#include "cufile/evidence.hpp"

#include <cufile.h>

#include <mutex>

#include "base/environment.hpp"
#include "base/strings.hpp"

namespace wiregap::cufile {
namespace {

#if WIREGAP_CUFILE_VERSION >= 1150
// So that the module loads with an older library too.
#pragma weak cuFileGetParameterBool
#pragma weak cuFileGetStatsL3
#pragma weak cuFileGetStatsLevel
#pragma weak cuFileSetStatsLevel
#pragma weak cuFileStatsStart

struct Requests {
    std::uint64_t direct, through_host;
};

std::optional<Requests> requests_so_far() {
    CUfileStatsLevel3_t stats{};
    if (cuFileGetStatsL3(&stats).err != CU_FILE_SUCCESS) return std::nullopt;
    const CUfileStatsLevel1_t& all = stats.detailed.basic;
    Requests count{
        all.batch_nvfs_submit_ops.ok + all.batch_p2p_submit_ops.ok,
        all.batch_posix_enqueued_ops.ok + all.batch_aio_submit_ops.ok + all.batch_iouring_submit_ops.ok};
    for (const CUfilePerGpuStats_t& gpu : stats.per_gpu_stats) {
        count.direct += gpu.n_nvfs_reads + gpu.n_nvfs_writes + gpu.n_p2p_reads + gpu.n_p2p_writes;
        count.through_host += gpu.n_posix_reads + gpu.n_posix_writes;
    }
    return count;
}

// Counting slows the requests, so it is on only for this one.
std::optional<DataPath> by_counters(const std::function<void()>& request) {
    static std::mutex counting;
    const std::scoped_lock lock(counting);
    int version = 0, level = 0;
    cuFileGetVersion(&version);
    // Another version may lay its counters out otherwise.
    if (version != WIREGAP_CUFILE_VERSION) return std::nullopt;
    // It would crash as it starts to count.
    bool has_no_topology = false;
    cuFileGetParameterBool(CUFILE_PARAM_SKIP_TOPOLOGY_DETECTION, &has_no_topology);
    if (has_no_topology || from_environment("CUFILE_SKIP_TOPOLOGY_DETECTION")) return std::nullopt;
    cuFileGetStatsLevel(&level);
    cuFileSetStatsLevel(3);
    cuFileStatsStart();
    const std::optional<Requests> before = requests_so_far();
    request();
    const std::optional<Requests> after = requests_so_far();
    cuFileSetStatsLevel(level);
    if (!before || !after) return std::nullopt;
    if (after->through_host > before->through_host) return DataPath::gds_compat;
    return after->direct > before->direct ? std::optional(DataPath::gds) : std::nullopt;
}
#else
std::optional<DataPath> by_counters(const std::function<void()>& /*request*/) { return std::nullopt; }
#endif

DataPath by_properties() {
    if (lower_case(from_environment("CUFILE_FORCE_COMPAT_MODE").value_or("")) == "true")
        return DataPath::gds_compat;
    CUfileDrvProps_t driver{};
    if (cuFileDriverGetProperties(&driver).err != CU_FILE_SUCCESS) return DataPath::unseen;
    const bool serves_some_storage = driver.nvfs.dstatusflags != 0;
    const bool may_fall_back = (driver.nvfs.dcontrolflags >> CU_FILE_ALLOW_COMPAT_MODE & 1U) != 0;
    if (!serves_some_storage) return may_fall_back ? DataPath::gds_compat : DataPath::unseen;
    return may_fall_back ? DataPath::unseen : DataPath::gds;
}

}  // namespace

DataPath path_of(const std::function<void()>& request) {
    const std::optional<DataPath> counted = by_counters(request);
    return counted ? *counted : by_properties();
}

}  // namespace wiregap::cufile
