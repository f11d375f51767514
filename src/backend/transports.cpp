#include "backend/transports.hpp"

#include <algorithm>
#include <array>

#include "backend/module.hpp"
#include "backend/shm/shm.hpp"
#include "backend/tcp/tcp.hpp"
#include "base/strings.hpp"

namespace wiregap {
namespace {

constexpr std::array table{
    Transport{.name = "verbs",
              .load = []() -> const Backend& {
                  return load_backend("verbs", "install libibverbs1 and ibverbs-providers (rdma-core)");
              },
              .is_rdma = true,
              .has_events = true,
              .has_queue_pairs = true,
              .tuned_depth = 128,
              .tuned_post = 64_KiB,
              .step_cost = 16_KiB,
              .smallest_chunk = 16_KiB,
              .tuned_chunk = 256_KiB,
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
              .tuned_depth = 128,
              .tuned_post = 4_KiB,
              .step_cost = 2_KiB,
              .smallest_chunk = 512_KiB,
              .tuned_chunk = 512_KiB,
              .tuned_chunks_in_flight = 2},
    Transport{.name = "ucx",
              .load = []() -> const Backend& { return load_backend("ucx", "install UCX (libucx0)"); },
              .is_library = true},
    Transport{.name = "nixl",
              .load = []() -> const Backend& {
                  return load_backend("nixl", "put NIXL's libraries in LD_LIBRARY_PATH");
              },
              .is_library = true,
              .has_notifications = true},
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
