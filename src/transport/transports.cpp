#include "transport/transports.hpp"

#include <dlfcn.h>

#include <array>
#include <filesystem>

#include "transport/shm/shm.hpp"
#include "transport/tcp/tcp.hpp"

namespace wiregap {
namespace {

// Modules stay loaded: vendor libraries leave threads and exit handlers behind.
const Backend& load_module(const std::string& name, const std::string& remedy) {
    const auto program = std::filesystem::read_symlink("/proc/self/exe");
    const auto file = program.parent_path().parent_path() / "lib" / "wiregap" / (name + ".so");
    if (!std::filesystem::exists(file))
        throw RunError("this build has no " + name +
                       " module; install that library with its headers, and build again");
    void* module = dlopen(file.c_str(), RTLD_NOW | RTLD_NODELETE);
    void* backend = module != nullptr ? dlsym(module, "wiregap_backend") : nullptr;
    // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps the message for each thread
    if (backend == nullptr) throw RunError(std::string(dlerror()) + "; " + remedy);
    return *static_cast<const Backend*>(backend);
}

constexpr std::array table{
    Transport{.name = "verbs",
              .load = []() -> const Backend& {
                  return load_module("verbs", "install libibverbs1 and ibverbs-providers (rdma-core)");
              },
              .has_events = true,
              .has_queue_pairs = true,
              .tuned_depth = 128,
              .tuned_post = 64_KiB,
              .tuned_chunk = 256_KiB,
              .tuned_chunks_in_flight = 8},
    Transport{.name = "tcp",
              .load = []() -> const Backend& { return tcp::backend; },
              .has_events = true,
              .tuned_depth = 4096,
              .tuned_post = 1_MiB,
              .tuned_chunk = 512_KiB,
              .tuned_chunks_in_flight = 4},
    Transport{.name = "shm",
              .load = []() -> const Backend& { return shm::backend; },
              .shares_memory = true,
              .tuned_depth = 128,
              .tuned_post = 4_KiB,
              .tuned_chunk = 64_KiB,
              .tuned_chunks_in_flight = 4},
    Transport{.name = "ucx",
              .load = []() -> const Backend& { return load_module("ucx", "install UCX (libucx0)"); },
              .is_library = true},
    Transport{.name = "nixl",
              .load = []() -> const Backend& {
                  return load_module("nixl", "put NIXL's libraries in LD_LIBRARY_PATH");
              },
              .is_library = true,
              .has_notifications = true},
};

}  // namespace

std::span<const Transport> transports() { return table; }

const Transport& find_transport(std::string_view name) {
    std::string valid;
    for (const Transport& transport : table) {
        if (transport.name == name) return transport;
        valid.append(valid.empty() ? "" : ", ").append(transport.name);
    }
    throw UsageError("'" + std::string(name) + "' is not one of " + valid);
}

}  // namespace wiregap
