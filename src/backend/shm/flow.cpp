#include "backend/loop.hpp"
#include "backend/shm/ring.hpp"
#include "backend/shm/shm.hpp"

namespace wiregap::shm {
namespace {

// A write or a read is one copy, to or from the peer's own buffer.
class OneSidedFlow final : public Flow {
public:
    OneSidedFlow(const Endpoint& endpoint, const FlowSpec& spec)
        : rank_(endpoint.rank), spec_(spec), size_(spec.plan.size.count), qp_bytes_(spec.qp_bytes()) {}

    std::string address_for(unsigned peer) const override {
        std::string address;

        if (!spec_.serving().empty())
            append_address(address, peer, spec_.serving().front(), spec_.served().handle);
        return address;
    }

    void connect(const Addresses& addresses, const WaitPolicy& /*policy*/) override {
        if (spec_.posting().empty()) return;
        peer_ = Buffer::attach(peer_address<SharedHandle>(addresses, spec_.posting().front(), rank_));
        from_ = spec_.reads() ? peer_->data() : spec_.source.bytes.data();
        to_ = spec_.reads() ? spec_.destination.bytes.data() : peer_->data();
    }

    void arm(std::span<const std::uint64_t> counts) override {
        counts_.assign(counts.begin(), counts.begin() + std::ssize(spec_.posting()));
        cursors_.assign(counts_.size(), {Walk(spec_.places)});
    }

    FlowTimes run(const WaitPolicy& policy) override {
        return keep_window_full(*this, counts_, spec_.plan, policy);
    }

    void post(std::size_t qp, unsigned requests) {
        const std::byte* from = from_ + qp * qp_bytes_;
        std::byte* to = to_ + qp * qp_bytes_;
        Walk walk = cursors_[qp].walk;
        if (is_atomic(spec_.plan.workload)) return post_atomics(qp, requests);
        for (unsigned i = 0; i < requests; ++i) {
            const std::size_t offset = walk.next();
            std::memcpy(to + offset, from + offset, size_);
        }
        cursors_[qp] = {walk, cursors_[qp].completed + requests};
    }

    std::uint64_t completed(std::size_t qp) const { return cursors_[qp].completed; }
    static bool served() { return true; }
    static bool progress() { return false; }
    static void sleep() {}

private:
    struct Cursor {
        Walk walk;
        std::uint64_t completed = 0;
    };

    void post_atomics(std::size_t qp, unsigned requests) {
        for (Cursor& cursor = cursors_[qp]; requests != 0; --requests, ++cursor.completed) {
            const std::size_t at = qp * qp_bytes_ + cursor.walk.next();
            const std::atomic_ref counter(*reinterpret_cast<std::uint64_t*>(peer_->data() + at));
            std::uint64_t old = 0;
            if (spec_.plan.workload == Workload::fetch_add) {
                old = counter.fetch_add(1);
            } else {
                old = cursor.completed / spec_.places.slots;
                counter.compare_exchange_strong(old, old + 1);
            }
            std::memcpy(to_ + at, &old, sizeof old);
        }
    }

    unsigned rank_;
    FlowSpec spec_;
    std::size_t size_, qp_bytes_;
    std::optional<Buffer> peer_;
    const std::byte* from_ = nullptr;
    std::byte* to_ = nullptr;
    std::vector<std::uint64_t> counts_;
    std::vector<Cursor> cursors_;
};

// A send goes through a ring in pieces, and is complete when the receiver has copied the last one out.
class SendFlow final : public OverRings<Flow> {
public:
    SendFlow(const Endpoint& endpoint, const FlowSpec& spec)
        : OverRings(endpoint.rank, shaped(spec.out, spec.plan), shaped(spec.in, spec.plan)),
          spec_(spec),
          size_(spec.plan.size.count),
          shape_(shape_for(spec.plan)),
          pieces_(divide_up(size_, shape_.message)) {}

    void arm(std::span<const std::uint64_t> counts) override {
        counts_.assign(counts.begin(), counts.begin() + std::ssize(spec_.out));
        out_.clear();
        in_.clear();
        for (std::size_t i = 0; i < spec_.out.size(); ++i)
            out_.push_back({.walk = Walk(spec_.places), .earlier_pops = out(i).popped()});
        for (std::size_t i = 0; i < spec_.in.size(); ++i)
            in_.push_back({.walk = Walk(spec_.places), .pieces_due = counts[i] * pieces_});
    }

    FlowTimes run(const WaitPolicy& policy) override {
        return keep_window_full(*this, counts_, spec_.plan, policy);
    }

    void post(std::size_t qp, unsigned requests) { out_[qp].pieces_due += requests * pieces_; }
    std::uint64_t completed(std::size_t qp) const { return out_[qp].completed; }
    bool served() const {
        return std::ranges::all_of(in_, [](const Cursor& cursor) { return cursor.pieces_due == 0; });
    }

    bool progress() {
        bool moved = false;
        for (std::size_t i = 0; i < out_.size(); ++i) {
            Cursor& cursor = out_[i];
            for (std::size_t n = 0; n < shape_.slots && cursor.pieces_due != 0; ++n, moved = true) {
                if (!out(i).try_push(piece(spec_.source, i, cursor))) break;
                advance(cursor);
            }
            const std::uint64_t completed = (out(i).popped() - cursor.earlier_pops) / pieces_;
            moved = std::exchange(cursor.completed, completed) != completed || moved;
        }
        for (std::size_t i = 0; i < in_.size(); ++i) {
            for (std::size_t n = 0; n < shape_.slots && in(i).front() != nullptr; ++n, moved = true) {
                const auto room = piece(spec_.destination, i, in_[i]);
                std::memcpy(room.data(), in(i).front(), room.size());
                in(i).pop();
                advance(in_[i]);
            }
        }
        return moved;
    }

    static void sleep() {}

private:
    struct Cursor {
        Walk walk;
        std::size_t place = walk.next();  // of the message
        std::size_t within = 0;           // offset of the piece in it
        std::uint64_t pieces_due = 0;
        std::uint64_t earlier_pops = 0;
        std::uint64_t completed = 0;
    };

    static Ring::Shape shape_for(const Plan& plan) {
        const std::size_t message = std::min(plan.size, 64_KiB).count;
        return {std::clamp<std::size_t>((256_KiB).count / message, 4, 256), message};
    }

    static Shaped shaped(const std::vector<Qp>& qps, const Plan& plan) {
        Shaped list;
        for (const Qp qp : qps) list.emplace_back(qp, shape_for(plan));
        return list;
    }

    std::span<std::byte> piece(const Region& region, std::size_t qp, const Cursor& cursor) const {
        return region.bytes.subspan(qp * spec_.qp_bytes() + cursor.place + cursor.within,
                                    std::min(shape_.message, size_ - cursor.within));
    }

    void advance(Cursor& cursor) const {
        --cursor.pieces_due;
        cursor.within += shape_.message;
        if (cursor.within < size_) return;
        cursor.within = 0;
        cursor.place = cursor.walk.next();
    }

    FlowSpec spec_;
    std::size_t size_;
    Ring::Shape shape_;
    std::uint64_t pieces_;
    std::vector<std::uint64_t> counts_;
    std::vector<Cursor> out_, in_;
};

}  // namespace

std::unique_ptr<Flow> open_flow(const Endpoint& endpoint, const FlowSpec& spec) {
    if (spec.plan.workload == Workload::send) return std::make_unique<SendFlow>(endpoint, spec);
    return std::make_unique<OneSidedFlow>(endpoint, spec);
}

}  // namespace wiregap::shm
