#include "backend/transports.hpp"

#include <algorithm>
#include <array>
#include <filesystem>

#include "backend/module.hpp"
#include "backend/shm/shm.hpp"
#include "backend/tcp/tcp.hpp"
#include "base/environment.hpp"
#include "base/strings.hpp"

namespace wiregap {
namespace {

const Backend& load_libfabric(const char* symbol) {
    // The PSM libraries, which it may link, take over SIGINT and SIGSEGV as they load.
    for (const char* variable : {"IPATH_NO_BACKTRACE", "HFI_NO_BACKTRACE"}) set_environment(variable, "1");
    // Between the ranks of one host, EFA would pass its NIC by.
    if (!from_environment("FI_EFA_ENABLE_SHM_TRANSFER")) set_environment("FI_EFA_ENABLE_SHM_TRANSFER", "0");
    return *static_cast<const Backend*>(load_module("libfabric", symbol, "install libfabric (libfabric1)"));
}

// Every host without verbs is asked for these, and libfabric is slow to load.
const Backend& load_for_efa_or_slingshot() {
    if (!std::filesystem::exists("/sys/module/efa") && !std::filesystem::exists("/sys/class/cxi"))
        throw RunError("this host has no EFA or Slingshot device");
    return load_libfabric("wiregap_native_backend");
}

constexpr std::array table{
    Transport{.name = "verbs",
              .load = []() -> const Backend& {
                  return load_backend("verbs", "install libibverbs1 and ibverbs-providers (rdma-core)");
              },
              .is_rdma = true,
              .has_events = true,
              .has_queue_pairs = true,
              .has_atomics = true,
              .tuned_depth = 128,
              .tuned_post = 64_KiB,
              .step_cost = 16_KiB,
              .smallest_chunk = 16_KiB,
              .tuned_chunk = 256_KiB,
              .tuned_chunks_in_flight = 8},
    Transport{.name = "ofi",
              .load = load_for_efa_or_slingshot,
              .is_rdma = true,
              .has_providers = true,
              .tuned_depth = 128,
              .tuned_post = 64_KiB,
              .step_cost = 128_KiB,
              .smallest_chunk = 128_KiB,
              .tuned_chunk = 1_MiB,
              .tuned_chunks_in_flight = 8},
    Transport{.name = "tcp",
              .load = []() -> const Backend& { return tcp::backend; },
              .uses_sockets = true,
              .has_events = true,
              .reaches_gpus = false,
              .tuned_depth = 4096,
              .tuned_post = 1_MiB,
              .step_cost = 16_KiB,
              .smallest_chunk = 128_KiB,
              .tuned_chunk = 512_KiB,
              .tuned_chunks_in_flight = 4},
    Transport{.name = "shm",
              .load = []() -> const Backend& { return shm::backend; },
              .shares_memory = true,
              .has_atomics = true,
              .tuned_depth = 128,
              .tuned_post = 4_KiB,
              .step_cost = 2_KiB,
              .smallest_chunk = 512_KiB,
              .tuned_chunk = 512_KiB,
              .tuned_chunks_in_flight = 2},
    Transport{.name = "ucx",
              .load = []() -> const Backend& { return load_backend("ucx", "install UCX (libucx0)"); },
              .is_library = true,
              .is_ucx = true},
    Transport{.name = "nixl",
              .load = []() -> const Backend& {
                  return load_backend("nixl", "put NIXL's libraries in LD_LIBRARY_PATH");
              },
              .is_library = true,
              .has_notifications = true,
              .is_ucx = true},
    Transport{.name = "libfabric",
              .load = []() -> const Backend& { return load_libfabric("wiregap_backend"); },
              .is_library = true,
              .has_providers = true},
};

constexpr Backend host_alone{.survey = shm::survey};
constexpr Transport none{.name = no_transport, .load = []() -> const Backend& { return host_alone; }};

}  // namespace

std::span<const Transport> transports() { return table; }

const Transport& transport_of(std::string_view name) {
    const auto* row = std::ranges::find(table, name, &Transport::name);
    return row != table.end() ? *row : none;
}
const Transport& transport_of(const Cluster& cluster) { return transport_of(cluster.transport); }
const Transport& transport_of(const Plan& plan) { return transport_of(plan.transport); }

const Transport& find_transport(std::string_view name) {
    return name == none.name ? none : transport_named(name);
}

const Transport& transport_named(std::string_view name) {
    std::string valid;
    for (const Transport& transport : table) {
        if (transport.name == name) return transport;
        valid.append(valid.empty() ? "" : ", ").append(transport.name);
    }
    throw UsageError("'" + std::string(name) + "' is not one of " + valid);
}

std::string transports_that(bool (*is_able)(const Transport&), std::string_view conjunction) {
    std::vector<std::string_view> names;
    for (const Transport& transport : table)
        if (is_able(transport)) names.push_back(transport.name);
    return in_prose(names, conjunction);
}

}  // namespace wiregap
