// An operation is one list of requests, of which the last is signalled and carries the operation's tag. A
// list is posted in one call, so threads that share the queue pair need no lock beyond the provider's own.
#include "verbs/queue_pair.hpp"
#include "verbs/verbs.hpp"

namespace wiregap::verbs {
namespace {

class VerbsTransfers final : public Transfers {
public:
    VerbsTransfers(const Endpoint& endpoint, const TransferSpec& spec)
        : spec_(spec),
          largest_(largest_size(spec.plan).count),
          piece_(spec.plan.max_message.value_or(Bytes{largest_}).count),
          longest_list_(spec.blocks.size() * divide_up(largest_, piece_)),
          remote_access_((spec.writes() ? unsigned{IBV_ACCESS_REMOTE_WRITE} : 0U) |
                         (spec.reads() ? unsigned{IBV_ACCESS_REMOTE_READ} : 0U)),
          device_(endpoint, spec.plan),
          local_(device_.register_memory(spec.local, IBV_ACCESS_LOCAL_WRITE)),
          exposed_(device_.register_memory(spec.exposed, IBV_ACCESS_LOCAL_WRITE | remote_access_)),
          registrations_(spec.plan.settings.registration == Registration::each ? spec.plan.load->concurrency
                                                                               : 0),
          callers_(spec.callers,
                   {std::vector<ibv_send_wr>(longest_list_), std::vector<ibv_sge>(longest_list_)}),
          completions_(device_, spec.plan.settings.depth * longest_list_ + 1, spec.plan.settings.completion) {
        if (spec.posting)
            poster_.emplace(device_, completions_,
                            QueuePair::Shape{.sends = spec.plan.settings.depth * longest_list_,
                                             .message = spec.writes() ? largest_ : 0});
        if (!spec.serving) return;
        server_.emplace(device_, completions_, QueuePair::Shape{.remote_access = remote_access_});
        server_->expect_notification(0);
    }

    std::string address_for(unsigned peer) const override {
        std::string address;
        if (poster_) append_address(address, peer, *spec_.posting, poster_->address());
        if (server_) {
            QueuePairAddress end = server_->address();
            end.memory = expose(exposed_, spec_.exposed);
            append_address(address, peer, *spec_.serving, end);
        }
        return address;
    }

    void connect(const Addresses& addresses, const WaitPolicy& policy) override {
        const auto peer = [&](Qp qp) {
            return peer_address<QueuePairAddress>(addresses, qp, device_.endpoint().rank);
        };
        std::vector<QueuePair::Joining> all;
        if (server_) all.push_back({&*server_, peer(*spec_.serving), *spec_.serving, false});
        if (poster_) all.push_back({&*poster_, peer(*spec_.posting), *spec_.posting, true});
        QueuePair::connect(all, policy);
        if (poster_) remote_ = all.back().peer.memory;
    }

    std::set<DataPath> paths() const override { return device_.paths(); }

    void post(unsigned caller, const Operation& operation) override {
        auto& [requests, entries, batch] = callers_[caller];
        const bool is_inline = operation.reads == 0 && operation.size <= poster_->max_inline();
        const std::uint32_t key = local_key(operation);
        std::size_t next = 0;
        for (const std::size_t block : spec_.blocks) {
            for (std::size_t done = 0; done < operation.size; done += piece_, ++next) {
                const std::size_t at = operation.offset + block + done;
                entries[next] = {address_of(&spec_.local.bytes[at]),
                                 static_cast<std::uint32_t>(std::min(piece_, operation.size - done)), key};
                ibv_send_wr& request = requests[next];
                request.next = requests.data() + next + 1;
                request.sg_list = &entries[next];
                request.num_sge = 1;
                request.opcode = operation.reads != 0 ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE;
                request.send_flags = is_inline ? unsigned{IBV_SEND_INLINE} : 0U;
                request.wr.rdma = {remote_.address + at, remote_.key};
            }
        }
        ibv_send_wr& last = requests[next - 1];
        last.next = nullptr;
        last.wr_id = operation.tag;
        last.send_flags |= IBV_SEND_SIGNALED;
        poster_->post(requests.data());
    }

    bool poll(unsigned caller, std::vector<std::uint32_t>& tags) override {
        const auto completions = completions_.poll(callers_[caller].batch);
        for (const ibv_wc& completion : completions) {
            if (!registrations_.empty()) registrations_[completion.wr_id].reset();
            tags.push_back(static_cast<std::uint32_t>(completion.wr_id));
        }
        return !completions.empty();
    }

    void sleep() override { completions_.sleep(); }

    // A writer's completion does not prove that the target's CPU sees the data. A notification after it does.
    void settle(const WaitPolicy& policy) override {
        if (!spec_.writes()) return;
        if (poster_) poster_->notify(0);
        Waiter waiter(policy, spec_.plan.settings.completion);
        for (std::size_t due = (poster_ ? 1U : 0U) + (server_ ? 1U : 0U); due != 0;) {
            const std::size_t arrived = completions_.poll().size();
            due -= arrived;
            waiter.after_turn(arrived != 0, *this);
        }
        if (server_) server_->expect_notification(0);
    }

private:
    struct alignas(128) Caller {
        std::vector<ibv_send_wr> requests;
        std::vector<ibv_sge> entries;
        CompletionQueue::Batch batch{};
    };

    std::uint32_t local_key(const Operation& operation) {
        if (registrations_.empty()) return local_->lkey;
        const auto memory =
            spec_.local.part(operation.offset, std::ranges::max(spec_.blocks) + operation.size);
        return (registrations_[operation.tag] = device_.register_memory(memory, IBV_ACCESS_LOCAL_WRITE))
            ->lkey;
    }

    TransferSpec spec_;
    std::size_t largest_, piece_, longest_list_;
    unsigned remote_access_;
    Device device_;
    Owned<ibv_mr> local_, exposed_;
    std::vector<Owned<ibv_mr>> registrations_;  // by tag, for `--register each`
    std::vector<Caller> callers_;
    CompletionQueue completions_;
    std::optional<QueuePair> poster_, server_;  // destroyed first, so the NIC stops first
    RemoteMemory remote_;
};

}  // namespace

std::unique_ptr<Transfers> open_transfers(const Endpoint& endpoint, const TransferSpec& spec) {
    return std::make_unique<VerbsTransfers>(endpoint, spec);
}

}  // namespace wiregap::verbs
