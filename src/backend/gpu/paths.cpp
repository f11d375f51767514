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
        for (std::size_t lane = 0; lane < spec.plan.settings.qps; ++lane) {
            TransferSpec one{
                .plan = spec.plan, .blocks = {0}, .local = spec.posted(), .exposed = spec.served()};
            if (!spec.posting().empty()) one.posting = spec.posting()[lane];
            if (!spec.serving().empty()) one.serving = spec.serving()[lane];
            lanes_.push_back({connect_transfers(backend, endpoint, one), Walk(spec_.places)});
        }
    }

    std::string address() const override {
        std::string address;
        for (const End& lane : lanes_) address += join_parts({lane.transfers->address()});
        return address;
    }
    void connect(std::span<const std::string> addresses, const Patience& patience) override {
        for (std::size_t lane = 0; lane < lanes_.size(); ++lane)
            lanes_[lane].transfers->connect(parts_of(addresses, lane), patience);
    }
    void disconnect() override {
        for (const End& lane : lanes_) lane.transfers->disconnect();
    }
    void settle(const Patience& patience) override {
        for (const End& lane : lanes_) lane.transfers->settle(patience);
    }
    Counters counters() const override {
        Counters sum;
        for (const End& lane : lanes_)
            for (const auto& [name, value] : lane.transfers->counters()) sum[name] += value;
        return sum;
    }
    std::optional<Route> route() const override { return first().route(); }
    std::set<DataPath> paths() const override { return first().paths(); }
    bool needs_attention() const override { return first().needs_attention(); }
    bool attend() override { return progress(); }

    void arm(std::span<const std::uint64_t> counts) override {
        counts_.assign(counts.begin(), counts.begin() + std::ssize(spec_.posting()));
        for (End& lane : lanes_) {
            lane.walk = Walk(spec_.places);
            lane.completed = 0;
        }
    }
    FlowTimes run(const Patience& patience) override {
        return keep_window_full(*this, counts_, spec_.plan, patience);
    }

    void post(std::size_t lane, unsigned requests) {
        End& end = lanes_[lane];
        for (; requests != 0; --requests)
            end.transfers->post(0, {0, spec_.reads() ? 1U : 0U, lane * spec_.lane_bytes() + end.walk.next(),
                                    spec_.plan.size.count});
    }
    bool progress() {
        bool moved = false;
        for (End& lane : lanes_) {
            tags_.clear();
            moved = lane.transfers->poll(0, tags_) || moved;
            lane.completed += tags_.size();
        }
        return moved;
    }
    std::uint64_t completed(std::size_t lane) const { return lanes_[lane].completed; }
    static bool served() { return true; }
    void sleep() {
        if (lanes_.size() == 1) first().sleep();
    }

private:
    struct End {
        std::unique_ptr<Transfers> transfers;
        Walk walk;
        std::uint64_t completed = 0;
    };

    Transfers& first() const { return *lanes_.front().transfers; }

    FlowSpec spec_;
    std::vector<End> lanes_;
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
