#include "backend/gpu/paths.hpp"

#include "backend/addresses.hpp"
#include "backend/loop.hpp"
#include "backend/shm/shm.hpp"

namespace wiregap {
namespace {

bool is_shm(const Backend& backend) { return &backend == &shm::backend; }

template <class Spec, class Interface>
std::unique_ptr<Interface> open_by_path(const Backend& backend, const Endpoint& endpoint, const Spec& spec,
                                        const Region& memory,
                                        std::unique_ptr<Interface> (*own)(const Endpoint&, const Spec&)) {
    if (is_staged(backend, spec.plan))
        return open_staged(backend, endpoint, spec,
                           is_shm(backend) ? DataPath::staged_in_node : DataPath::staged);
    return is_shm(backend) && memory.on_gpu != nullptr ? open_ipc(endpoint, spec) : own(endpoint, spec);
}

// A GPU copy is slow enough to hide a virtual call for each request. A send is a write here.
class FlowOfTransfers final : public Flow {
public:
    FlowOfTransfers(const Backend& backend, const Endpoint& endpoint, const FlowSpec& spec) : spec_(spec) {
        for (std::size_t qp = 0; qp < spec.plan.settings.qps; ++qp) {
            TransferSpec one{
                .plan = spec.plan, .blocks = {0}, .local = spec.posted(), .exposed = spec.served()};
            if (!spec.posting().empty()) one.posting = spec.posting()[qp];
            if (!spec.serving().empty()) one.serving = spec.serving()[qp];
            qps_.push_back({connect_transfers(backend, endpoint, one), Walk(spec_.places)});
        }
    }

    std::string address_for(unsigned peer) const override {
        std::string address;
        for (const End& qp : qps_) address += join_parts({qp.transfers->address_for(peer)});
        return address;
    }
    void connect(const Addresses& addresses, const WaitPolicy& policy) override {
        for (std::size_t qp = 0; qp < qps_.size(); ++qp)
            qps_[qp].transfers->connect(parts_of(addresses, qp), policy);
    }
    void disconnect() override {
        for (const End& qp : qps_) qp.transfers->disconnect();
    }
    void settle(const WaitPolicy& policy) override {
        for (const End& qp : qps_) qp.transfers->settle(policy);
    }
    Counters counters() const override {
        Counters sum;
        for (const End& qp : qps_)
            for (const auto& [name, value] : qp.transfers->counters()) sum[name] += value;
        return sum;
    }
    std::optional<Route> route() const override { return first().route(); }
    std::set<DataPath> paths() const override { return first().paths(); }
    bool needs_attention() const override { return first().needs_attention(); }
    bool attend() override { return progress(); }

    void arm(std::span<const std::uint64_t> counts) override {
        counts_.assign(counts.begin(), counts.begin() + std::ssize(spec_.posting()));
        for (End& qp : qps_) {
            qp.walk = Walk(spec_.places);
            qp.completed = 0;
        }
    }
    FlowTimes run(const WaitPolicy& policy) override {
        return keep_window_full(*this, counts_, spec_.plan, policy);
    }

    void post(std::size_t qp, unsigned requests) {
        End& end = qps_[qp];
        for (; requests != 0; --requests)
            end.transfers->post(0, {0, spec_.reads() ? 1U : 0U, qp * spec_.qp_bytes() + end.walk.next(),
                                    spec_.plan.size.count});
    }
    bool progress() {
        bool moved = false;
        for (End& qp : qps_) {
            tags_.clear();
            moved = qp.transfers->poll(0, tags_) || moved;
            qp.completed += tags_.size();
        }
        return moved;
    }
    std::uint64_t completed(std::size_t qp) const { return qps_[qp].completed; }
    static bool served() { return true; }
    void sleep() {
        if (qps_.size() == 1) first().sleep();
    }

private:
    struct End {
        std::unique_ptr<Transfers> transfers;
        Walk walk;
        std::uint64_t completed = 0;
    };

    Transfers& first() const { return *qps_.front().transfers; }

    FlowSpec spec_;
    std::vector<End> qps_;
    std::vector<std::uint64_t> counts_;
    std::vector<std::uint32_t> tags_;
};

}  // namespace

bool is_staged(const Backend& backend, const Plan& plan) {
    return plan.gpu && (is_shm(backend) ? plan.gpu->staged_in_node : plan.gpu->path == GpuPath::staged);
}

std::unique_ptr<Flow> connect_flow(const Backend& backend, const Endpoint& endpoint, const FlowSpec& spec) {
    if (is_staged(backend, spec.plan) || (is_shm(backend) && spec.plan.gpu_of(endpoint.rank)))
        return std::make_unique<FlowOfTransfers>(backend, endpoint, spec);
    return backend.open_flow(endpoint, spec);
}

std::unique_ptr<Channels> connect_channels(const Backend& backend, const Endpoint& endpoint,
                                           const ChannelSpec& spec) {
    return open_by_path(backend, endpoint, spec, spec.memory, backend.open_channels);
}

std::unique_ptr<Transfers> connect_transfers(const Backend& backend, const Endpoint& endpoint,
                                             const TransferSpec& spec) {
    return open_by_path(backend, endpoint, spec, spec.memory(), backend.open_transfers);
}

}  // namespace wiregap
