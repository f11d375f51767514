#include "ucx/worker.hpp"

#include "backend/addresses.hpp"
#include "ucx/path.hpp"
#include "ucx/ucx.hpp"

namespace wiregap::ucx {
namespace {

void check(ucs_status_t status, const char* call) {
    if (status != UCS_OK) fail(call, status);
}

bool is_one_sided(const Plan& plan) {
    return plan.workload == Workload::write || plan.workload == Workload::read;
}

// A context and the memory of one plan.
struct Memory {
    Memory() = default;
    Memory(const Memory&) = delete;
    Memory& operator=(const Memory&) = delete;
    ~Memory() {
        if (handle != nullptr) ucp_mem_unmap(context.get(), handle);
    }

    Region on_gpu;  // outlives its mapping
    Owned<ucp_context> context;
    ucp_mem_h handle = nullptr;
    std::string key;  // empty if peers need none
};

Owned<ucp_context> open_context(const Endpoint& endpoint, const Plan& plan) {
    listen_to_log();
    const auto settings = steer(endpoint, plan);
    ucp_config_t* config = nullptr;
    check(ucp_config_read(nullptr, nullptr, &config), "ucp_config_read");
    const Owned<ucp_config_t> owner(config);
    for (const auto& [name, value] : settings)
        check(ucp_config_modify(config, name.c_str(), value.c_str()), "ucp_config_modify");

    ucp_params_t wanted{};
    wanted.field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_MT_WORKERS_SHARED;
    wanted.features = is_one_sided(plan) ? UCP_FEATURE_RMA : UCP_FEATURE_TAG;
    wanted.mt_workers_shared = plan.settings.threads > 1 ? 1 : 0;
    ucp_context_h context = nullptr;
    check(ucp_init(&wanted, config, &context), "ucp_init");
    return Owned<ucp_context>(context);
}

void map(Memory& memory, const ucp_mem_map_params_t& wanted, const Plan& plan) {
    check(ucp_mem_map(memory.context.get(), &wanted, &memory.handle), "ucp_mem_map");
    if (!is_one_sided(plan)) return;
    void* key = nullptr;
    std::size_t length = 0;
    check(ucp_rkey_pack(memory.context.get(), memory.handle, &key, &length), "ucp_rkey_pack");
    memory.key.assign(static_cast<const char*>(key), length);
    ucp_rkey_buffer_release(key);
}

}  // namespace

void fail(const char* call, ucs_status_t status) {
    throw RunError(std::string(call) + " in UCX: " + ucs_status_string(status));
}

std::string describe() { return std::string("UCX ") + ucp_get_version_string(); }

Region allocate(const Endpoint& endpoint, const Plan& plan, std::size_t size) {
    const auto memory = std::make_shared<Memory>();
    memory->context = open_context(endpoint, plan);
    ucp_mem_map_params_t wanted{};
    wanted.field_mask = UCP_MEM_MAP_PARAM_FIELD_LENGTH | UCP_MEM_MAP_PARAM_FIELD_FLAGS;
    wanted.length = size;
    wanted.flags = UCP_MEM_MAP_ALLOCATE;
    map(*memory, wanted, plan);
    ucp_mem_attr_t found{};
    found.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS;
    check(ucp_mem_query(memory->handle, &found), "ucp_mem_query");
    std::memset(found.address, 0, size);
    return {{static_cast<std::byte*>(found.address), size}, {}, memory};
}

Region adopt(const Endpoint& endpoint, const Plan& plan, const Region& on_gpu) {
    const auto memory = std::make_shared<Memory>();
    memory->on_gpu = on_gpu;
    memory->context = open_context(endpoint, plan);
    // Without its CUDA parts, UCX would take this for host memory, and crash on it.
    ucp_context_attr_t known{};
    known.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES;
    check(ucp_context_query(memory->context.get(), &known), "ucp_context_query");
    if ((known.memory_types >> UCS_MEMORY_TYPE_CUDA & 1U) == 0)
        throw RunError("this UCX has no CUDA support, or UCX_TLS leaves it out");
    ucp_mem_map_params_t wanted{};
    wanted.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                        UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE;
    wanted.address = on_gpu.bytes.data();
    wanted.length = on_gpu.bytes.size();
    wanted.memory_type = UCS_MEMORY_TYPE_CUDA;
    map(*memory, wanted, plan);
    return {on_gpu.bytes, {}, memory, on_gpu.on_gpu};
}

Worker::Worker(unsigned rank, const Region& memory, std::span<const std::byte> exposed, std::vector<Qp> qps)
    : rank_(rank), memory_(memory.owner), exposed_(address_of(exposed.data())), qps_(std::move(qps)) {
    ucp_worker_params_t wanted{};
    wanted.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE;
    wanted.thread_mode = UCS_THREAD_MODE_SERIALIZED;  // made on one thread and used on another, with no lock
    ucp_worker_h worker = nullptr;
    check(ucp_worker_create(static_cast<Memory*>(memory_.get())->context.get(), &wanted, &worker),
          "ucp_worker_create");
    worker_.reset(worker);
    // Without the handle, each call would look it up under a lock that all threads share.
    in_memory_.op_attr_mask = UCP_OP_ATTR_FIELD_MEMH;
    in_memory_.memh = static_cast<Memory*>(memory_.get())->handle;
}

std::string Worker::address() const {
    ucp_address_t* own = nullptr;
    std::size_t length = 0;
    check(ucp_worker_get_address(worker_.get(), &own, &length), "ucp_worker_get_address");
    std::string address = join_parts({{reinterpret_cast<const char*>(own), length},
                                      static_cast<Memory*>(memory_.get())->key,
                                      std::to_string(exposed_)});
    ucp_worker_release_address(worker_.get(), own);
    return address;
}

void Worker::connect(const Addresses& addresses) {
    route_ = route_of([&] {
        for (const Qp qp : qps_) {
            const std::string& address = address_from(addresses, peer_of(qp, rank_));
            const std::string worker = part_of(address, 0);
            ucp_ep_params_t wanted{};
            wanted.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS;
            wanted.address = reinterpret_cast<const ucp_address_t*>(worker.data());
            Peer& peer = peers_.emplace_back(Peer{.memory = std::stoull(part_of(address, 2))});
            check(ucp_ep_create(worker_.get(), &wanted, &peer.endpoint), "ucp_ep_create");
            if (const std::string packed = part_of(address, 1); !packed.empty()) {
                ucp_rkey_h key = nullptr;
                check(ucp_ep_rkey_unpack(peer.endpoint, packed.data(), &key), "ucp_ep_rkey_unpack");
                peer.key.reset(key);
            }
        }
    });
}

}  // namespace wiregap::ucx
