// Tagged messages. UCX keeps those that arrive early, so it needs no credits of ours.

#include "backend/gpu/gpu.hpp"
#include "ucx/ucx.hpp"
#include "ucx/worker.hpp"

namespace wiregap::ucx {
namespace {

class UcxChannels final : public OverWorker<Channels> {
public:
    UcxChannels(const Endpoint& endpoint, const ChannelSpec& spec)
        : OverWorker(endpoint, spec.memory, {}, qps_in(spec.out)),
          spec_(spec),
          staging_(memory_beside(spec.memory, spec.staging_of(spec.in.size(), 1))),
          out_(spec.out.size()),
          in_(spec.in.size()) {
        for (std::size_t qp = 0; qp < spec.in.size(); ++qp)
            rooms_.push_back(staging_.bytes.data() + spec.staging_of(qp, 1));
    }

    // Cancels receives whose message was never sent.
    ~UcxChannels() override {
        for (const auto& request : in_)
            if (request && *request) worker().cancel(*request);
    }

    bool try_send(std::size_t qp, std::span<const std::byte> data,
                  std::optional<std::size_t> /*landing*/) override {
        End& end = out_[qp];
        if (unfinished(qp) == spec_.plan.settings.depth) return false;
        end.calls.add(worker().send(qp, data.data(), data.size()));
        ++end.made;
        return true;
    }

    const std::byte* try_receive(std::size_t qp, std::size_t size, std::optional<std::size_t> landing,
                                 std::byte* spare) override {
        std::byte* room = landing ? &spec_.memory.bytes[*landing] : spare != nullptr ? spare : rooms_[qp];
        std::optional<Owned<void>>& request = in_[qp];
        if (!request) request = worker().receive(spec_.in[qp], room, size);
        // A short spin here sees a message sooner than the caller's longer loop would.
        for (int spins = 0; !is_complete(*request); worker().progress())
            if (++spins == 8) return nullptr;
        return room;
    }

    void release(std::size_t qp) override { in_[qp].reset(); }

    bool progress() override {
        bool moved = worker().progress();
        for (End& end : out_) moved = end.calls.reap() || moved;
        return moved;
    }

    std::size_t unfinished(std::size_t qp) override { return out_[qp].made - out_[qp].calls.completed(); }
    void sleep() override {}

private:
    struct End {
        InOrder calls;
        std::uint64_t made = 0;
    };

    ChannelSpec spec_;
    Region staging_;
    std::vector<std::byte*> rooms_;
    std::vector<End> out_;
    std::vector<std::optional<Owned<void>>> in_;  // the receive of each QP's next message
};

}  // namespace

std::unique_ptr<Channels> open_channels(const Endpoint& endpoint, const ChannelSpec& spec) {
    return std::make_unique<UcxChannels>(endpoint, spec);
}

}  // namespace wiregap::ucx
