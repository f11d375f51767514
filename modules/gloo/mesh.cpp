#include "mesh.hpp"

#include <gloo/transport/context.h>
#include <gloo/transport/ibverbs/device.h>
#include <gloo/transport/tcp/device.h>

#include "backend/addresses.hpp"

namespace wiregap::with_gloo {
namespace {

std::shared_ptr<gloo::transport::Device> device_of(const Endpoint& endpoint) {
    const Port& port = endpoint.port;
    if (is_tcp(port.framing)) return gloo::transport::tcp::CreateDevice(port.address.c_str());
    return gloo::transport::ibverbs::CreateDevice(
        {endpoint.nic, static_cast<int>(port.number),
         static_cast<int>(endpoint.hints.gid_index.value_or(port.gid_index))});
}

}  // namespace

Mesh::Mesh(const Endpoint& endpoint, const Plan& plan, std::set<unsigned> peers)
    : gloo::Context(static_cast<int>(endpoint.rank), static_cast<int>(plan.ranks())),
      peers_(std::move(peers)),
      polls_(plan.settings.completion == Completion::poll) {
    // The watchdog keeps the deadline. A timeout in Gloo would only fail the pair, and blame nobody.
    setTimeout(std::chrono::days(1));
    device_ = device_of(endpoint);
    transportContext_ = device_->createContext(rank, size);
    transportContext_->setTimeout(getTimeout());
    for (const unsigned peer : peers_) transportContext_->createPair(static_cast<int>(peer))->setLocalRank(0);
}

std::string Mesh::address_for(unsigned peer) {
    if (!peers_.contains(peer)) return {};
    const std::vector<char> bytes = getPair(static_cast<int>(peer))->address().bytes();
    return {bytes.begin(), bytes.end()};
}

void Mesh::connect(const Addresses& addresses, const WaitPolicy& policy) {
    policy.heartbeat->enter("Gloo's connecting");
    for (const unsigned peer : peers_) {
        const std::string& bytes = address_from(addresses, peer);
        const auto& pair = getPair(static_cast<int>(peer));
        pair->connect({bytes.begin(), bytes.end()});
        if (polls_) pair->setSync(true, true);
        policy.heartbeat->beat();
    }
}

void Mesh::flush() {
    // Not when connecting: a receive buffer announces itself to the peer, whose end must be up by then.
    for (const unsigned peer : tokens_.empty() ? peers_ : std::set<unsigned>()) {
        const auto& pair = getPair(static_cast<int>(peer));
        tokens_.push_back({pair->createSendBuffer(token_slot_, &sent_, sizeof sent_),
                           pair->createRecvBuffer(token_slot_, &received_, sizeof received_)});
    }
    for (const Tokens& tokens : tokens_) tokens.out->send();
    for (const Tokens& tokens : tokens_) tokens.in->waitRecv();
    for (const Tokens& tokens : tokens_) tokens.out->waitSend();
}

}  // namespace wiregap::with_gloo
