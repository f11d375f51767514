// Gloo's buffers: each send is written into the receiver's buffer, and the receiver is told.

#include "backend/addresses.hpp"
#include "backend/loop.hpp"
#include "mesh.hpp"

namespace wiregap::with_gloo {
namespace {

std::set<unsigned> partners_in(const FlowSpec& spec, unsigned rank) {
    std::set<unsigned> peers;
    for (const auto* qps : {&spec.out, &spec.in})
        for (const Qp qp : *qps) peers.insert(peer_of(qp, rank));
    return peers;
}

class GlooFlow final : public OverMesh<Flow> {
public:
    GlooFlow(const Endpoint& endpoint, const FlowSpec& spec)
        : OverMesh(endpoint, spec.plan, partners_in(spec, endpoint.rank)),
          spec_(spec),
          awaits_receipt_(is_tcp(endpoint.port.framing)) {}

    void arm(std::span<const std::uint64_t> counts) override {
        if (!data_out_ && !data_in_) make_buffers();
        counts_.assign(counts.begin(), counts.begin() + std::ssize(spec_.out));
        due_ = spec_.in.empty() ? 0 : counts[0];
        posted_ = completed_ = 0;
        walk_ = Walk(spec_.places);
        mesh()->flush();
    }

    FlowTimes run(const WaitPolicy& policy) override {
        policy.heartbeat->enter("Gloo's waitSend or waitRecv");
        return keep_window_full(*this, counts_, spec_.plan, policy);
    }

    void post(std::size_t /*qp*/, unsigned /*requests*/) {
        const std::size_t offset = walk_.next();
        data_out_->send(offset, spec_.plan.size.count, offset);
        ++posted_;
    }

    // Gloo can only wait, so it does that once nothing more can be posted.
    bool progress() {
        const std::uint64_t total = counts_.empty() ? 0 : counts_[0];
        if (posted_ < total && posted_ - completed_ < spec_.plan.settings.depth) return true;
        if (due_ != 0) {
            data_in_->waitRecv();
            if (--due_ == 0 && awaits_receipt_) receipt_out_->send();
        }
        if (completed_ == posted_) return true;
        data_out_->waitSend();
        // Over tcp a send is complete once the socket has taken it.
        if (++completed_ == total && awaits_receipt_) receipt_in_->waitRecv();
        return true;
    }

    std::uint64_t completed(std::size_t /*qp*/) const { return completed_; }
    bool served() const { return due_ == 0; }
    static void sleep() {}

private:
    void make_buffers() {
        const int data = mesh()->nextSlot();
        const int receipt = mesh()->nextSlot();
        for (const Qp qp : spec_.out) {
            const auto& pair = mesh()->getPair(static_cast<int>(qp.edge.to));
            data_out_ = pair->createSendBuffer(data, spec_.source.bytes.data(), spec_.source.bytes.size());
            receipt_in_ = pair->createRecvBuffer(receipt, &word_in_, sizeof word_in_);
        }
        for (const Qp qp : spec_.in) {
            const auto& pair = mesh()->getPair(static_cast<int>(qp.edge.from));
            data_in_ =
                pair->createRecvBuffer(data, spec_.destination.bytes.data(), spec_.destination.bytes.size());
            receipt_out_ = pair->createSendBuffer(receipt, &word_out_, sizeof word_out_);
        }
    }

    FlowSpec spec_;
    bool awaits_receipt_;
    Walk walk_{spec_.places};
    std::vector<std::uint64_t> counts_;
    std::uint64_t posted_ = 0, completed_ = 0, due_ = 0;
    int word_out_ = 0, word_in_ = 0;
    std::unique_ptr<gloo::transport::Buffer> data_out_, data_in_, receipt_out_, receipt_in_;
};

}  // namespace

std::unique_ptr<Flow> open_flow(const Endpoint& endpoint, const FlowSpec& spec) {
    return std::make_unique<GlooFlow>(endpoint, spec);
}

}  // namespace wiregap::with_gloo
