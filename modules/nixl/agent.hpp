#pragma once

#include <nixl.h>

#include <deque>
#include <map>

#include "backend/contract.hpp"

namespace wiregap::nixl {

// Throws for an error, and passes the other statuses on.
nixl_status_t check(nixl_status_t status, const char* call);

// Throws a RunError that lists NIXL's plugins and ends with `remedy`, unless this is one of them. Returns the
// list.
std::string require_plugin(nixlAgent& agent, const std::string& plugin, const char* remedy);

inline nixl_mem_t segment_of(std::optional<unsigned> gpu) { return gpu ? VRAM_SEG : DRAM_SEG; }

// A notification adds an amount to one of its receiver's counts.
struct Notice {
    std::uint32_t count;
    std::uint32_t amount;
};

// The same run of bytes in this rank's memory and in one of a peer's regions.
struct Piece {
    const std::byte* local;
    std::size_t remote_offset;
    std::size_t size;
};

// One thread's agent, with its UCX back end and its registered memory.
class Agent {
public:
    // Peers name the regions by their place in this list.
    Agent(const Endpoint& endpoint, const Plan& plan, std::vector<std::span<std::byte>> regions,
          const std::vector<Qp>& qps);
    Agent(const Agent&) = delete;
    Agent& operator=(const Agent&) = delete;
    ~Agent();

    std::string address() const;
    void connect(const Addresses& addresses);
    const std::optional<Route>& route() const { return route_; }
    bool is_on_gpu() const { return gpus_[rank_].has_value(); }

    // Starts one request of all the pieces. A QP's requests are reported in order, each by its label.
    void start(std::size_t qp, nixl_xfer_op_t verb, std::size_t region, std::span<const Piece> pieces,
               std::uint32_t label, std::optional<Notice> notice);
    std::optional<std::uint32_t> next_finished(std::size_t qp);
    std::size_t unfinished(std::size_t qp) const { return qps_[qp].requests.size(); }

    void notify(std::size_t qp, Notice notice);
    // Also does the work that peers need of this rank. Says whether a notification came.
    bool listen();
    std::uint64_t heard(std::uint32_t count) const { return counts_.contains(count) ? counts_.at(count) : 0; }

private:
    struct Peer {
        std::string name;
        std::vector<std::uint64_t> regions;
    };
    // The verb, the region, the number of pieces and the first of them, from which the others follow.
    using Shape =
        std::tuple<nixl_xfer_op_t, std::size_t, std::size_t, const std::byte*, std::size_t, std::size_t>;
    struct Request {
        nixlXferReqH* handle;
        Shape shape;
        std::uint32_t label;
    };
    struct Way {
        Qp qp;
        const Peer* peer = nullptr;
        std::deque<Request> requests{};
        std::multimap<Shape, nixlXferReqH*> finished{};  // posted again, as NIXL's own benchmark does
    };

    nixlXferReqH* make_request(const Way& way, nixl_xfer_op_t verb, std::size_t region,
                               std::span<const Piece> pieces) const;

    unsigned rank_;
    std::vector<std::span<std::byte>> regions_;
    nixlAgent agent_;
    GpuNumbers gpus_;
    nixl_reg_dlist_t registered_;
    std::map<unsigned, Peer> peers_;
    std::vector<Way> qps_;
    std::map<std::uint32_t, std::uint64_t> counts_;
    std::optional<Route> route_;
};

// The parts of a connection that all kinds have in common.
template <class Interface>
class OverAgent : public Interface {
public:
    OverAgent(const Endpoint& endpoint, const Plan& plan, std::vector<std::span<std::byte>> regions,
              const std::vector<Qp>& qps)
        : agent_(endpoint, plan, std::move(regions), qps) {}

    std::string address_for(unsigned /*peer*/) const override { return agent_.address(); }
    void connect(const Addresses& addresses, const WaitPolicy& /*policy*/) override {
        agent_.connect(addresses);
    }
    std::optional<Route> route() const override { return agent_.route(); }
    std::set<DataPath> paths() const override {
        return agent_.is_on_gpu() ? std::set{DataPath::unseen} : std::set<DataPath>();
    }
    bool needs_attention() const override { return true; }
    bool attend() override { return agent_.listen(); }

protected:
    Agent& agent() { return agent_; }
    const Agent& agent() const { return agent_; }

private:
    Agent agent_;
};

}  // namespace wiregap::nixl
