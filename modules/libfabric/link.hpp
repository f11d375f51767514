#pragma once

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

#include <deque>

#include "libfabric/providers.hpp"

namespace wiregap::libfabric {

enum class Verb { send, receive, write, read };

struct Call {
    fi_context2 context{};  // the provider's own, which its completion points to
    Verb verb;
    Qp qp;
    std::span<const std::byte> data;
    std::size_t offset = 0;  // of a write or a read, in the peer's exposed memory
    // The completion level. The default says only that the buffer may be reused.
    std::uint64_t flags = FI_INJECT_COMPLETE;
    std::uint64_t number = 0;  // in its queue
    bool is_done = false;
};

// One thread's endpoint. Calls may arrive and complete in any order. So a message's tag holds its number, and
// each queue of calls counts those that are complete from its front.
class Link {
public:
    // All data lies in `local` or in `exposed`, which the peers may read or write.
    Link(const Endpoint& endpoint, const Plan& plan, std::vector<Region> local, const Region& exposed,
         const std::vector<Qp>& qps, std::size_t queues);

    std::string address_for(unsigned peer) const;
    void connect(const Addresses& addresses);

    // Always accepted. A queue of sends or receives is that of one QP, and lasts as long as the link.
    void start(std::size_t queue, const Call& call);
    bool progress();
    std::uint64_t started(std::size_t queue) const {
        return queues_[queue].completed + queues_[queue].calls.size();
    }
    std::uint64_t completed(std::size_t queue) const { return queues_[queue].completed; }

    bool holds(const std::byte* data) const { return region_of(data) != nullptr; }
    Route route() const;
    std::set<DataPath> paths() const { return paths_; }

private:
    struct Registered {
        Region memory;
        Owned<fid_mr> region;
    };
    struct Peer {
        fi_addr_t address = FI_ADDR_UNSPEC;
        std::uint64_t key = 0, memory = 0, secret = 0;
    };
    struct Queue {
        Queue() = default;
        Queue(const Queue&) = delete;  // the provider points into it

        std::deque<Call> calls;
        std::uint64_t completed = 0;
    };

    void forbid_copies_through_the_host();
    void register_memory(const Region& memory, std::uint64_t access);
    Owned<fid_mr> register_dma_buf(const Region& memory, const fi_mr_attr& attributes) const;
    const Registered* region_of(const std::byte* data) const;
    // False if the provider has no room for it yet.
    bool issue(Call& call);
    void take_completions();

    unsigned rank_;
    std::string nic_;
    bool is_on_a_nic_;
    Owned<fi_info> info_;
    std::uint64_t secret_;  // in every tag that this end takes, so that a stranger's messages match none
    std::vector<Queue> queues_;
    // By peer, since the provider may hold back one alone. Receives have none.
    std::map<std::optional<unsigned>, std::deque<Call*>> waiting_;
    bool has_moved_ = false;
    std::map<unsigned, Peer> peers_;
    std::set<DataPath> paths_;
    DataPath gpu_path_ = DataPath::unseen;  // of memory that was registered as a dma-buf
    std::uint64_t exposed_key_ = 0, exposed_address_ = 0;

    // These close from the last to the first.
    Owned<fid_fabric> fabric_;
    Owned<fid_domain> domain_;
    Owned<fid_av> addresses_;
    Owned<fid_cq> completions_;
    std::vector<Registered> regions_;
    Owned<fid_ep> endpoint_;
    std::vector<Registered> bound_regions_;  // to the endpoint, as on Slingshot
};

// The parts of a connection that all kinds have in common.
template <class Interface>
class OverLink : public Interface {
public:
    OverLink(const Endpoint& endpoint, const Plan& plan, std::vector<Region> local, const Region& exposed,
             const std::vector<Qp>& qps, std::size_t queues)
        : link_(endpoint, plan, std::move(local), exposed, qps, queues) {}

    std::string address_for(unsigned peer) const override { return link_.address_for(peer); }
    void connect(const Addresses& addresses, const WaitPolicy& /*policy*/) override {
        link_.connect(addresses);
    }
    std::optional<Route> route() const override { return link_.route(); }
    std::set<DataPath> paths() const override { return link_.paths(); }
    bool needs_attention() const override { return true; }
    bool attend() override { return link_.progress(); }

protected:
    Link& link() { return link_; }
    const Link& link() const { return link_; }

private:
    Link link_;
};

inline std::vector<Qp> both(std::vector<Qp> out, const std::vector<Qp>& in) {
    out.insert(out.end(), in.begin(), in.end());
    return out;
}

}  // namespace wiregap::libfabric
