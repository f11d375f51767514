// A file through NIXL's POSIX plugin, or for GPU memory its GDS plugin. Each slot has one request.
#include <fcntl.h>

#include "backend/addresses.hpp"
#include "backend/gpu/gpu.hpp"
#include "nixl/agent.hpp"
#include "nixl/module.hpp"

namespace wiregap::nixl {
namespace {

class NixlDisk final : public DiskQueue {
public:
    explicit NixlDisk(DiskSpec spec)
        : spec_(std::move(spec)),
          gpu_(spec_.memory.on_gpu != nullptr ? std::optional(spec_.memory.on_gpu->gpu().number())
                                              : std::nullopt),
          descriptor_(
              or_throw(fcntl(spec_.file, F_DUPFD_CLOEXEC, 0), "cannot duplicate the file's descriptor")),
          memory_(segment_of(gpu_)) {
        spec_.file = descriptor_.get();
        const std::string plugin = gpu_ ? "GDS" : "POSIX";
        require_plugin(agent_, plugin,
                       gpu_ ? "CUDA's libcufile-dev installed and -Dgds_path" : "libaio-dev installed");
        nixl_b_params_t settings;
        // It cuts a request into pieces of 16 MiB. Larger batches would use up the host's AIO contexts.
        if (gpu_)
            settings = {{"batch_pool_size", std::to_string(spec_.plan.settings.depth)},
                        {"batch_limit", std::to_string(divide_up(spec_.plan.size.count, (16_MiB).count))}};
        nixlBackendH* backend = nullptr;
        check(agent_.createBackend(plugin, settings, backend), "createBackend");
        // The GDS plugin hands cuFile each request's own address, which must be one that was registered.
        for (unsigned slot = 0; slot < spec_.plan.settings.depth; ++slot)
            memory_.addDesc({address_of(spec_.slot(slot).data()), spec_.plan.size.count, gpu_.value_or(0)});
        file_.addDesc({0, spec_.plan.span.count, static_cast<std::uint64_t>(spec_.file)});
        check(agent_.registerMem(memory_), "registerMem");
        check(agent_.registerMem(file_), "registerMem of the file");
    }
    NixlDisk(const NixlDisk&) = delete;
    NixlDisk& operator=(const NixlDisk&) = delete;
    ~NixlDisk() override {
        for (const auto& [slot, request] : requests_) agent_.releaseXferReq(request);
        agent_.deregisterMem(file_);
        agent_.deregisterMem(memory_);
    }

    void add(unsigned slot, std::uint64_t offset) override {
        nixl_xfer_dlist_t memory(segment_of(gpu_));
        nixl_xfer_dlist_t file(FILE_SEG);
        memory.addDesc({address_of(spec_.slot(slot).data()), spec_.plan.size.count, gpu_.value_or(0)});
        file.addDesc({offset, spec_.plan.size.count, static_cast<std::uint64_t>(spec_.file)});
        nixlXferReqH* request = nullptr;
        check(agent_.createXferReq(spec_.reads() ? NIXL_READ : NIXL_WRITE, memory, file, name, request),
              "createXferReq");
        requests_.emplace_back(slot, request);
        check(agent_.postXferReq(request), "postXferReq");
    }

    void reap(std::vector<unsigned>& slots) override {
        for (; !requests_.empty() &&
               check(agent_.getXferStatus(requests_.front().second), "a transfer") != NIXL_IN_PROG;
             requests_.pop_front()) {
            slots.push_back(requests_.front().first);
            agent_.releaseXferReq(requests_.front().second);
        }
    }

    std::optional<DataPath> path(Waiter& /*waiter*/) override {
        return gpu_ ? std::optional(DataPath::unseen) : std::nullopt;
    }

private:
    static constexpr const char* name = "wiregap";

    DiskSpec spec_;
    std::optional<unsigned> gpu_;
    Descriptor descriptor_;  // cuFile takes each only once
    nixlAgent agent_{name, {}};
    nixl_reg_dlist_t memory_, file_{FILE_SEG};
    std::deque<std::pair<unsigned, nixlXferReqH*>> requests_;  // by age, with their slots
};

}  // namespace

std::unique_ptr<DiskQueue> open_disk(const DiskSpec& spec) { return std::make_unique<NixlDisk>(spec); }

}  // namespace wiregap::nixl
