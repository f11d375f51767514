#include <fmt/core.h>

#include "backend/addresses.hpp"
#include "model/collectives.hpp"
#include "nccl/communicator.hpp"
#include "nccl/log.hpp"

namespace wiregap::nccl {
namespace {

ncclDataType_t type_of(Element element) {
    return std::array{ncclFloat32, ncclFloat64, ncclFloat16, ncclBfloat16, ncclInt32, ncclInt64, ncclUint8}
        .at(static_cast<std::size_t>(element));
}

const char* call_of(Workload workload) {
    constexpr const char* grouped = "ncclSend and ncclRecv";
    return std::array{"ncclAllReduce", "ncclAllGather", "ncclReduceScatter",
                      grouped,         "ncclBroadcast", "ncclReduce",
                      grouped,         grouped,         grouped,
                      "ncclAllReduce"}
        .at(static_cast<std::size_t>(workload) - static_cast<std::size_t>(Workload::allreduce));
}

class NcclCollective final : public Collective {
public:
    NcclCollective(const Endpoint& endpoint, const CollectiveSpec& spec)
        : all_(Communicator::of(endpoint, spec)),
          spec_(spec),
          rank_(endpoint.rank),
          call_(call_of(spec.plan.workload)),
          count_(count_of(spec.plan)),
          type_(type_of(spec.plan.element)),
          op_(std::array{ncclSum, ncclMin, ncclMax, ncclProd}.at(
              static_cast<std::size_t>(spec.plan.reduction))),
          stream_(spec.gpu->open_stream()),
          handle_(static_cast<cudaStream_t>(stream_->handle())) {}

    // After a failure, kernels may be waiting for a peer, and freeing their memory would wait for them.
    ~NcclCollective() override {
        try {
            Heartbeat unused;
            Waiter waiter({Seconds{2}, false, &unused}, Completion::poll);
            stream_->drain(waiter);
        } catch (const std::exception&) {
            all_.abort();
        }
    }

    std::string address_for(unsigned /*peer*/) const override { return all_.address(); }

    // One call that is not timed makes the connections, and shows the algorithm.
    void connect(const Addresses& addresses, const WaitPolicy& policy) override {
        all_.join(rank_ == 0 ? all_.address() : address_from(addresses, 0), *policy.heartbeat);
        policy.heartbeat->beat();
        policy.heartbeat->enter(call_);
        Waiter waiter(policy, Completion::poll);
        algorithm_ = Log::of_process().algorithm_of([&] { run(waiter); });
        drain(waiter);
    }

    std::optional<Route> route() const override { return all_.route(); }
    std::string log() override { return algorithm_ + Log::of_process().take(); }
    GpuStream* stream() override {
        return spec_.plan.workload == Workload::barrier ? nullptr : stream_.get();
    }

    bool attend() override {
        ncclResult_t state = ncclSuccess;
        require(ncclCommGetAsyncError(all_.handle(), &state), "ncclCommGetAsyncError");
        if (state != ncclInProgress) require(state, call_);
        return false;
    }

    void line_up(Waiter& waiter, Heartbeat& heartbeat) override {
        spec_.gpu->enter();
        heartbeat.enter("ncclAllReduce");
        barrier(waiter);
        heartbeat.enter(call_);
    }

    void run(Waiter& waiter) override {
        spec_.plan.workload == Workload::barrier ? barrier(waiter) : require(call(all_.handle()), call_);
    }

private:
    void drain(Waiter& waiter) {
        for (const std::uint64_t last = stream_->mark(); !stream_->has_reached(last);)
            waiter.after_turn(attend());
        waiter.after_turn(true);
    }

    void barrier(Waiter& waiter) {
        require(ncclAllReduce(all_.token(), all_.token(), 1, ncclInt32, ncclMax, all_.handle(), handle_),
                "ncclAllReduce");
        drain(waiter);
    }

    ncclResult_t call(ncclComm_t all) {
        const std::byte* in = spec_.input;
        std::byte* out = spec_.output;
        const auto root = static_cast<int>(spec_.plan.root);
        switch (spec_.plan.workload) {
            case Workload::allreduce: return ncclAllReduce(in, out, count_, type_, op_, all, handle_);
            case Workload::allgather: return ncclAllGather(in, out, count_, type_, all, handle_);
            case Workload::reducescatter: return ncclReduceScatter(in, out, count_, type_, op_, all, handle_);
            case Workload::broadcast: return ncclBroadcast(in, out, count_, type_, root, all, handle_);
            case Workload::reduce: return ncclReduce(in, out, count_, type_, op_, root, all, handle_);
            default: break;
        }
        require(ncclGroupStart(), "ncclGroupStart");
        exchange(in, all);
        return ncclGroupEnd();
    }

    void exchange(const std::byte* input, ncclComm_t all) const {
        const Plan& plan = spec_.plan;
        const std::size_t size = block_of(plan).count;
        const auto send = [&](unsigned to, unsigned block) {
            require(ncclSend(input + block * size, count_, type_, static_cast<int>(to), all, handle_),
                    "ncclSend");
        };
        const auto receive = [&](unsigned from, unsigned block) {
            require(
                ncclRecv(spec_.output + block * size, count_, type_, static_cast<int>(from), all, handle_),
                "ncclRecv");
        };
        if (plan.workload == Workload::sendrecv) {
            send((rank_ + 1) % plan.ranks(), 0);
            receive((rank_ + plan.ranks() - 1) % plan.ranks(), 0);
            return;
        }
        if (plan.workload == Workload::gather) send(plan.root, 0);
        if (plan.workload == Workload::scatter) receive(plan.root, 0);
        for (unsigned peer = 0;
             peer < plan.ranks() && (plan.workload == Workload::alltoall || rank_ == plan.root); ++peer) {
            if (plan.workload != Workload::gather) send(peer, peer);
            if (plan.workload != Workload::scatter) receive(peer, peer);
        }
    }

    Communicator& all_;
    CollectiveSpec spec_;
    unsigned rank_;
    const char* call_;
    std::size_t count_;
    ncclDataType_t type_;
    ncclRedOp_t op_;
    std::unique_ptr<GpuStream> stream_;
    cudaStream_t handle_;
    std::string algorithm_;  // NCCL's lines about it
};

// This call alone does not start NCCL's log, so it sets no variable that new ranks would inherit.
std::string describe() {
    int version = 0;
    ncclGetVersion(&version);
    return fmt::format("NCCL {}.{}.{}", version / 10000, version / 100 % 100, version % 100);
}

std::unique_ptr<Collective> open_collective(const Endpoint& endpoint, const CollectiveSpec& spec) {
    return std::make_unique<NcclCollective>(endpoint, spec);
}

}  // namespace
}  // namespace wiregap::nccl

extern "C" [[gnu::visibility("default")]] const wiregap::Backend wiregap_backend{
    .describe = wiregap::nccl::describe,
    .open_collective = wiregap::nccl::open_collective,
    .leave = wiregap::nccl::Communicator::leave};
