// Both ends know each message's size, so the stream needs no framing, and tcp's window is the credit.

#include <utility>

#include "backend/tcp/sockets.hpp"
#include "backend/tcp/tcp.hpp"

namespace wiregap::tcp {
namespace {

class TcpChannels final : public OverSockets<Channels> {
public:
    TcpChannels(const Endpoint& endpoint, const ChannelSpec& spec)
        : OverSockets(endpoint, qps_in(spec.out), qps_in(spec.in)),
          memory_(spec.memory.bytes),
          staging_(Buffer::make_private(spec.staging_of(spec.in.size(), 1))),
          sent_(spec.out.size()),
          received_(spec.in.size()) {
        for (std::size_t qp = 0; qp < spec.in.size(); ++qp) rooms_.push_back(spec.staging_of(qp, 1));
    }

    bool try_send(std::size_t qp, std::span<const std::byte> data,
                  std::optional<std::size_t> /*landing*/) override {
        if (advance(sent_[qp], sockets().send(qp, data.subspan(sent_[qp]))) < data.size()) return false;
        sent_[qp] = 0;
        return true;
    }

    const std::byte* try_receive(std::size_t qp, std::size_t size, std::optional<std::size_t> landing,
                                 std::byte* spare) override {
        if (spare == nullptr) spare = staging_.data() + rooms_[qp];
        const std::span room(landing ? &memory_[*landing] : spare, size);
        std::size_t& received = received_[qp];
        if (received < size)
            advance(received, sockets().receive(sockets().incoming(qp), room.subspan(received)));
        return received == size ? room.data() : nullptr;
    }

    void release(std::size_t qp) override { received_[qp] = 0; }
    bool progress() override { return std::exchange(moved_, false); }
    std::size_t unfinished(std::size_t /*qp*/) override { return 0; }
    void sleep() override { sockets().sleep(); }

private:
    std::size_t advance(std::size_t& done, std::size_t more) {
        moved_ = moved_ || more != 0;
        return done += more;
    }

    std::span<std::byte> memory_;
    Buffer staging_;
    std::vector<std::size_t> rooms_;
    std::vector<std::size_t> sent_, received_;  // bytes of the message under way
    bool moved_ = false;
};

}  // namespace

std::unique_ptr<Channels> open_channels(const Endpoint& endpoint, const ChannelSpec& spec) {
    return std::make_unique<TcpChannels>(endpoint, spec);
}

}  // namespace wiregap::tcp
