// A message is a write with a notification, into the receiver's next staging slot or straight to its landing
// place. Either uses up a credit. Credits come back as notifications too, each for half a window. A
// notification is a write with immediate data, or on iWARP an empty send.

#include <algorithm>

#include "backend/addresses.hpp"
#include "backend/gpu/gpu.hpp"
#include "verbs/queue_pair.hpp"
#include "verbs/registrations.hpp"
#include "verbs/verbs.hpp"

namespace wiregap::verbs {
namespace {

constexpr unsigned writable = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;
// As in NCCL. A smaller message gains less from many routes than a second request costs it.
constexpr std::size_t largest_on_one_route = 8192;

// One end of a QP. The sender's requests are messages and its notifications credits; the receiver's the
// reverse.
struct End {
    RequestRegistrations registrations;
    QueuePair pair;
    Channel qp;
    std::size_t room;  // receiver only: its offset in the staging memory
    QueuePairAddress peer{};
    std::size_t in_flight = 0;
    std::uint64_t messages = 0;   // sent, or released
    std::uint64_t notified = 0;   // credits returned, or messages arrived
    std::uint64_t last_lent = 0;  // sender only: the messages up to the last that was not inline
    std::uint64_t credited = 0;   // receiver only
};

class VerbsChannels final : public Channels {
public:
    VerbsChannels(const Endpoint& endpoint, const ChannelSpec& spec)
        : settings_(spec.plan.settings),
          memory_(spec.memory),
          piece_(spec.plan.max_message.value_or(largest_of(spec)).count),
          // Credits queue behind the receiver's own data, so a second window of slots covers their way back.
          slots_(2UL * settings_.depth),
          senders_(spec.out.size()),
          staging_(memory_beside(memory_, spec.staging_of(spec.in.size(), slots_))),
          device_(endpoint, spec.plan),
          memory_region_(device_.register_memory(memory_, writable)),
          staging_region_(device_.register_memory(staging_, writable)),
          requests_(divide_up(largest_of(spec).count, piece_) + 1),
          entries_(requests_.size()),
          completions_(device_, std::max(senders_ + spec.in.size(), 1UL) * (send_depth() + slots_),
                       settings_.completion) {
        const auto add = [&](const Channel& qp, std::size_t room) {
            const QueuePair::Shape shape{.sends = send_depth(),
                                         .receives = slots_,
                                         .message = qp.largest,
                                         .remote_access = IBV_ACCESS_REMOTE_WRITE};
            ends_.push_back({{}, {device_, completions_, shape}, qp, room});
        };
        for (const Channel& qp : spec.out) add(qp, 0);
        for (std::size_t i = 0; i < spec.in.size(); ++i) add(spec.in[i], spec.staging_of(i, slots_));
        for (std::size_t i = 0; i < ends_.size(); ++i)
            for (std::size_t slot = 0; slot < slots_; ++slot) ends_[i].pair.expect_notification(i);
    }

    std::string address_for(unsigned peer) const override {
        std::string address;
        for (std::size_t i = 0; i < ends_.size(); ++i) {
            QueuePairAddress end = ends_[i].pair.address();
            end.memory = expose(memory_region_, memory_);
            if (i >= senders_) end.staging = expose(staging_region_, staging_, ends_[i].room);
            append_address(address, peer, ends_[i].qp, end);
        }
        return address;
    }

    void connect(const Addresses& addresses, const WaitPolicy& policy) override {
        std::vector<QueuePair::Joining> all;
        for (End& end : ends_) {
            end.peer = peer_address<QueuePairAddress>(addresses, end.qp, device_.endpoint().rank);
            all.push_back({&end.pair, end.peer, end.qp, all.size() < senders_});
        }
        QueuePair::connect(all, policy);
    }

    std::set<DataPath> paths() const override { return device_.paths(); }

    void settle(const WaitPolicy& policy) override {
        Waiter waiter(policy, settings_.completion);
        while (!is_quiet()) waiter.after_turn(progress(), *this);
    }

    bool try_send(std::size_t qp, std::span<const std::byte> data,
                  std::optional<std::size_t> landing) override {
        End& end = ends_[qp];
        if (end.in_flight == settings_.depth || end.messages - end.notified == slots_) return false;
        const RemoteMemory remote = landing ? end.peer.memory : end.peer.staging;
        const std::uint64_t target = remote.address + landing.value_or(next_slot(end));
        const std::uint32_t key = registrations()
                                      ? end.registrations.take(device_, memory_, data.data(), data.size(), 0)
                                      : memory_region_->lkey;

        const std::size_t pieces = divide_up(data.size(), piece_);
        for (std::size_t i = 0; i < pieces; ++i) {
            const auto part = data.subspan(i * piece_, std::min(piece_, data.size() - i * piece_));
            entries_[i] = {address_of(part.data()), static_cast<std::uint32_t>(part.size()), key};
            ibv_send_wr& request = requests_[i] = {};
            request.next = requests_.data() + i + 1;
            request.sg_list = &entries_[i];
            request.num_sge = 1;
            request.opcode = IBV_WR_RDMA_WRITE;
            request.send_flags = part.size() <= end.pair.max_inline() ? unsigned{IBV_SEND_INLINE} : 0U;
            request.wr.rdma = {target + i * piece_, remote.key};
        }
        const bool notifies_apart =
            device_.is_iwarp() || (device_.routes_adaptively() && data.size() > largest_on_one_route);
        if (notifies_apart) requests_[pieces] = empty_request(end);
        post_with_notification(qp, requests_.data(), requests_[notifies_apart ? pieces : pieces - 1]);
        ++end.messages;
        if (data.size() > end.pair.max_inline()) end.last_lent = end.messages;
        return true;
    }

    const std::byte* try_receive(std::size_t qp, std::size_t /*size*/, std::optional<std::size_t> landing,
                                 std::byte* /*room*/) override {
        const End& end = ends_[senders_ + qp];
        if (end.notified == end.messages) return nullptr;
        return landing ? &memory_.bytes[*landing] : staging_.bytes.data() + end.room + next_slot(end);
    }

    void release(std::size_t qp) override {
        ++ends_[senders_ + qp].messages;
        return_credits(senders_ + qp);
    }

    bool progress() override {
        const auto completions = completions_.poll();
        for (const ibv_wc& completion : completions) {
            const std::size_t index = RequestId::qp(completion);
            End& end = ends_[index];
            if (is_receive(completion)) {
                end.notified += index < senders_ ? credits_at_once() : 1;
                end.pair.expect_notification(index);
                continue;
            }
            --end.in_flight;
            if (index >= senders_) {
                return_credits(index);
            } else if (registrations()) {
                end.registrations.give_back(1);
            }
        }
        return !completions.empty();
    }

    // The NIC has copied an inline message when the post returns.
    std::size_t unfinished(std::size_t qp) override {
        const End& end = ends_[qp];
        return end.messages - end.in_flight >= end.last_lent ? 0 : end.in_flight;
    }
    void sleep() override { completions_.sleep(); }

private:
    static Bytes largest_of(const ChannelSpec& spec) {
        std::size_t largest = 1;
        for (const Channel& qp : spec.out) largest = std::max(largest, qp.largest);
        return {largest};
    }
    bool is_quiet() const {
        return std::ranges::all_of(ends_, [](const End& end) { return end.in_flight == 0; });
    }
    std::size_t next_slot(const End& end) const { return end.messages % slots_ * end.qp.stride(); }
    bool registrations() const { return settings_.registration == Registration::each; }
    // At least a few, so that a credit never waits for the acknowledgement of the last, which queues behind
    // data.
    std::size_t send_depth() const { return std::max(settings_.depth * requests_.size(), 8UL); }

    std::uint64_t credits_at_once() const { return divide_up(settings_.depth, 2); }

    static ibv_send_wr empty_request(const End& end) {
        ibv_send_wr request{};
        request.wr.rdma = {end.peer.memory.address, end.peer.memory.key};  // some NICs check the key even so
        return request;
    }

    void post_with_notification(std::size_t index, ibv_send_wr* list, ibv_send_wr& last) {
        last.next = nullptr;
        last.wr_id = RequestId::of(index);
        last.opcode = device_.is_iwarp() ? IBV_WR_SEND : IBV_WR_RDMA_WRITE_WITH_IMM;
        last.send_flags |= IBV_SEND_SIGNALED;
        ends_[index].pair.post(list);
        ++ends_[index].in_flight;
    }

    void return_credits(std::size_t index) {
        End& end = ends_[index];
        for (; end.messages - end.credited >= credits_at_once() && end.in_flight < send_depth();
             end.credited += credits_at_once()) {
            ibv_send_wr request = empty_request(end);
            post_with_notification(index, &request, request);
        }
    }

    Settings settings_;
    Region memory_;
    std::size_t piece_, slots_, senders_;
    Region staging_;
    Device device_;
    Owned<ibv_mr> memory_region_, staging_region_;
    std::vector<ibv_send_wr> requests_;
    std::vector<ibv_sge> entries_;
    CompletionQueue completions_;
    std::vector<End> ends_;  // the senders, then the receivers. Destroyed first, so the NIC stops first
};

}  // namespace

std::unique_ptr<Channels> open_channels(const Endpoint& endpoint, const ChannelSpec& spec) {
    return std::make_unique<VerbsChannels>(endpoint, spec);
}

}  // namespace wiregap::verbs
