#include "backend/gpu/relay.hpp"

#include "backend/addresses.hpp"

namespace wiregap {
namespace {

constexpr std::size_t credit_size = sizeof(std::uint64_t);

// A GPU copies fastest between aligned addresses.
std::size_t stride_of(const Relay::Way& way) { return divide_up(way.largest, 256) * 256; }
Channel data_of(const Relay::Way& way) { return {{way.edge, 2 * way.index}, way.largest}; }
Channel credits_of(const Relay::Way& way) {
    return {{{way.edge.to, way.edge.from}, 2 * way.index + 1}, credit_size, credit_size};
}

}  // namespace

void Relay::End::start_copy(std::byte* to, std::span<const std::byte> from) {
    if (stream != nullptr) {
        stream->copy(to, from);
    } else {
        std::memcpy(to, from.data(), from.size());
    }
    copying.push_back({from.size(), stream != nullptr ? stream->mark() : 0});
}

bool Relay::End::has_copied() const {
    return !copying.empty() && (stream == nullptr || stream->has_reached(copying.front().mark));
}

Relay::Relay(const Backend& backend, const Endpoint& endpoint, Plan plan, GpuContext* gpu,
             const std::vector<Way>& out, const std::vector<Way>& in, std::size_t slots)
    : slots_(slots),
      completion_(plan.settings.completion),
      from_gpu_(gpu != nullptr ? gpu->open_stream() : nullptr),
      to_gpu_(gpu != nullptr ? gpu->open_stream() : nullptr) {
    plan.workload = Workload::send;
    plan.gpu.reset();
    ChannelSpec spec{.plan = plan};
    std::size_t size = 0;
    const auto end_of = [&](const Way& way, GpuStream* stream) {
        return End{way, std::exchange(size, size + slots * stride_of(way)), way.on_host ? nullptr : stream};
    };
    for (const Way& way : out) {
        out_.push_back({end_of(way, from_gpu_.get())});
        spec.out.push_back(data_of(way));
    }
    for (const Way& way : in) {
        in_.push_back({end_of(way, to_gpu_.get())});
        spec.in.push_back(data_of(way));
    }
    for (const Way& way : out) spec.in.push_back(credits_of(way));
    for (Receiver& end : in_) {
        spec.out.push_back(credits_of(end.way));
        end.credit = std::exchange(size, size + credit_size);
    }
    size = std::max(size, 1UL);
    memory_ = backend.allocate != nullptr ? backend.allocate(endpoint, plan, size)
                                          : owned(Buffer::make_private(size));
    spec.memory = memory_;
    if (gpu != nullptr) memory_ = gpu->pin(memory_);
    inner_ = backend.open_channels(endpoint, spec);
}

std::string Relay::address_for(unsigned peer) const {
    std::string rooms;
    for (const Receiver& end : in_) append_address(rooms, peer, end.way, end.room);
    return join_parts({inner_->address_for(peer), rooms});
}

void Relay::connect(const Addresses& addresses, const WaitPolicy& policy) {
    inner_->connect(parts_of(addresses, 0), policy);
    const Addresses rooms = parts_of(addresses, 1);
    for (Sender& end : out_) end.peer_room = peer_address<std::size_t>(rooms, end.way, end.way.edge.from);
}

void Relay::settle(const WaitPolicy& policy) {
    Waiter waiter(policy, completion_);
    const auto until = [&](auto holds) {
        while (!holds()) waiter.after_turn(progress(), *this);
    };
    for (const Sender& end : out_) until([&] { return end.delivered == end.done; });
    for (std::size_t way = 0; way < in_.size(); ++way)
        until([&, &end = in_[way]] {
            return end.copying.empty() && end.told == end.done && !end.is_telling &&
                   inner_->unfinished(out_.size() + way) == 0;
        });
    inner_->settle(policy);
}

std::size_t Relay::slot_of(const End& end, std::uint64_t message) const {
    return message % slots_ * stride_of(end.way);
}

std::size_t Relay::unsent(std::size_t way) { return out_[way].copying.size() + inner_->unfinished(way); }

bool Relay::try_push(std::size_t way, std::span<const std::byte> data) {
    Sender& end = out_[way];
    if (unsent(way) >= slots_) return false;
    end.start_copy(&memory_.bytes[end.room + slot_of(end, end.done + end.copying.size())], data);
    return true;
}

bool Relay::try_pull(std::size_t way, std::span<std::byte> room) {
    Receiver& end = in_[way];
    if (end.copying.size() == slots_) return false;
    const std::byte* data = inner_->try_receive(
        way, room.size(), end.room + slot_of(end, end.done + end.copying.size()), nullptr);
    if (data == nullptr) return false;
    inner_->release(way);
    end.start_copy(room.data(), {data, room.size()});
    return true;
}

bool Relay::advance_out(std::size_t way) {
    Sender& end = out_[way];
    const std::uint64_t before = end.done + end.delivered;
    const std::size_t back = in_.size() + way;
    if (const std::byte* count =
            end.delivered < end.done ? inner_->try_receive(back, credit_size, {}, nullptr) : nullptr) {
        std::memcpy(&end.delivered, count, credit_size);
        inner_->release(back);
    }
    for (; end.done - end.delivered < slots_ && end.has_copied(); ++end.done, end.copying.pop_front()) {
        const std::size_t slot = slot_of(end, end.done);
        if (!inner_->try_send(way, memory_.bytes.subspan(end.room + slot, end.copying.front().size),
                              end.peer_room + slot))
            break;
    }
    return end.done + end.delivered != before;
}

bool Relay::advance_in(std::size_t way) {
    Receiver& end = in_[way];
    const std::uint64_t before = end.done;
    for (; end.has_copied(); end.copying.pop_front()) ++end.done;
    const std::size_t back = out_.size() + way;
    const auto count = memory_.bytes.subspan(end.credit, credit_size);
    if (!end.is_telling && end.told != end.done && inner_->unfinished(back) == 0) {
        end.told = end.done;
        std::memcpy(count.data(), &end.told, credit_size);
        end.is_telling = true;
    }
    const bool has_told = end.is_telling && inner_->try_send(back, count, {});
    if (has_told) end.is_telling = false;
    return has_told || end.done != before;
}

bool Relay::progress() {
    bool moved = inner_->progress();
    for (std::size_t way = 0; way < out_.size(); ++way) moved = advance_out(way) || moved;
    for (std::size_t way = 0; way < in_.size(); ++way) moved = advance_in(way) || moved;
    return moved;
}

// A GPU copy raises no event when it ends, so we cannot sleep on one.
void Relay::sleep() {
    const auto is_idle = [](const End& end) { return end.copying.empty(); };
    if (std::ranges::all_of(out_, is_idle) && std::ranges::all_of(in_, is_idle)) inner_->sleep();
}

}  // namespace wiregap
