#pragma once

#include <map>

#include "backend/contract.hpp"

namespace wiregap {

// A collective of wiregap's own, with its channels: shared memory inside a node, and the network on each
// rail.
class Mesh : public Collective {
public:
    std::string address_for(unsigned peer) const override;
    void connect(const Addresses& addresses, const WaitPolicy& policy) override;
    void disconnect() override;
    void settle(const WaitPolicy& policy) override;
    std::set<DataPath> paths() const override;
    Counters counters() const override;
    std::optional<Route> route() const override { return parts_.front()->route(); }
    bool needs_attention() const override;
    bool attend() override;

protected:
    struct Way : Channel {
        Channels* channels = nullptr;
        std::size_t qp = 0;
        std::size_t unfreed = 0;  // sends that this side has not yet counted as complete

        bool try_send(std::span<const std::byte> data, std::optional<std::size_t> landing) {
            if (!channels->try_send(qp, data, landing)) return false;
            ++unfreed;
            return true;
        }
        // Counts the oldest of them, if it is.
        bool try_free() {
            if (unfreed <= channels->unfinished(qp)) return false;
            --unfreed;
            return true;
        }
    };

    // Both ends must announce each message before `open`.
    Way* way_for(const Plan& plan, Edge edge, std::size_t message, std::size_t size, bool lands);
    void open(const Backend& backend, const Endpoint& endpoint, const Plan& plan, const Region& memory);

    bool progress() {
        bool moved = false;
        for (Channels* part : used_) moved = part->progress() || moved;
        return moved;
    }
    // Sleeps only if all traffic is on one rail: shared memory, other rails and kernels raise no event here.
    void sleep(bool awaits_kernel);

private:
    std::map<std::pair<Edge, unsigned>, Way> ways_;
    std::vector<std::unique_ptr<Channels>> parts_;  // by rail, and then the node's, which may be null
    std::vector<Channels*> used_;
    std::map<unsigned, std::set<std::size_t>> parts_with_;  // by peer: the parts that have a channel with it
};

}  // namespace wiregap
