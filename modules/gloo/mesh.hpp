#pragma once

#include <gloo/context.h>
#include <gloo/transport/buffer.h>

#include <set>

#include "backend/contract.hpp"

namespace wiregap::with_gloo {

// A Gloo context whose pairs meet through wiregap's own exchange of addresses, where Gloo would use Redis.
class Mesh final : public gloo::Context {
public:
    Mesh(const Endpoint& endpoint, const Plan& plan, std::set<unsigned> peers);

    std::string address_for(unsigned peer);
    void connect(const Addresses& addresses, const WaitPolicy& policy);
    // A barrier with the peers, after which none of this rank's sends is pending. Gloo aborts if a buffer
    // with one is destroyed, and its algorithms leave some.
    void flush();

private:
    struct Tokens {
        std::unique_ptr<gloo::transport::Buffer> out, in;
    };

    std::set<unsigned> peers_;
    bool polls_;
    int token_slot_ = nextSlot();
    int sent_ = 0, received_ = 0;
    std::vector<Tokens> tokens_;
};

// The parts of a connection that flows and collectives have in common.
template <class Interface>
class OverMesh : public Interface {
public:
    OverMesh(const Endpoint& endpoint, const Plan& plan, std::set<unsigned> peers)
        : mesh_(std::make_shared<Mesh>(endpoint, plan, std::move(peers))) {}

    std::string address_for(unsigned peer) const override { return mesh_->address_for(peer); }
    void connect(const Addresses& addresses, const WaitPolicy& policy) override {
        mesh_->connect(addresses, policy);
    }
    void settle(const WaitPolicy& policy) override {
        policy.heartbeat->enter("Gloo's last sends");
        mesh_->flush();
    }

protected:
    const std::shared_ptr<Mesh>& mesh() const { return mesh_; }

private:
    std::shared_ptr<Mesh> mesh_;
};

std::unique_ptr<Flow> open_flow(const Endpoint& endpoint, const FlowSpec& spec);
std::unique_ptr<Collective> open_collective(const Endpoint& endpoint, const CollectiveSpec& spec);

}  // namespace wiregap::with_gloo
