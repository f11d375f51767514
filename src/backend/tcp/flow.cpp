// Data goes one way on each connection, and a running count of requests the other way. For a write or a send
// the count says what the receiver has, which completes those requests. For a read it says what is wanted.

#include "backend/loop.hpp"
#include "backend/tcp/sockets.hpp"
#include "backend/tcp/tcp.hpp"

namespace wiregap::tcp {
namespace {

// A count on its way through a socket, which may take or give part of it.
struct Count {
    std::uint64_t value = 0;
    std::size_t bytes_left = 0;

    std::span<std::byte> rest() { return std::as_writable_bytes(std::span(&value, 1)).last(bytes_left); }
};

struct Stream {
    std::span<std::byte> memory;
    std::uint64_t total = 0;
    std::uint64_t posted = 0;
    std::uint64_t heard = 0;  // the last whole count from the receiving end
    std::uint64_t bytes_moved = 0;
    Count count{};
};

// Acknowledges rarely enough to cost nothing, but always before the sender's window is full.
unsigned report_interval(const Settings& settings) {
    return std::clamp(settings.depth / 4, 1U, settings.depth - settings.batch + 1);
}

class TcpFlow final : public OverSockets<Flow> {
public:
    TcpFlow(const Endpoint& endpoint, const FlowSpec& spec)
        : OverSockets(endpoint, spec.out, spec.in),
          spec_(spec),
          size_(spec.plan.size.count),
          reads_(spec.reads()),
          report_every_(report_interval(spec.plan.settings)) {}

    void arm(std::span<const std::uint64_t> counts) override {
        const auto streams = [&](std::size_t qps, const Region& region) {
            std::vector<Stream> list;
            for (std::size_t i = 0; i < qps; ++i)
                list.push_back({region.bytes.subspan(i * spec_.qp_bytes(), spec_.qp_bytes()), counts[i]});
            return list;
        };
        out_ = streams(spec_.out.size(), spec_.source);
        in_ = streams(spec_.in.size(), spec_.destination);
        counts_.assign(counts.begin(), counts.begin() + std::ssize(spec_.posting()));
    }

    FlowTimes run(const WaitPolicy& policy) override {
        return keep_window_full(*this, counts_, spec_.plan, policy);
    }

    void post(std::size_t qp, unsigned requests) { (reads_ ? in_ : out_)[qp].posted += requests; }

    std::uint64_t completed(std::size_t qp) const {
        return reads_ ? in_[qp].bytes_moved / size_ : out_[qp].heard;
    }

    bool served() const {
        const auto done = [&](const Stream& s) { return s.bytes_moved == s.total * size_; };
        const auto reported = [](const Stream& s) {
            return s.count.value == s.total && s.count.bytes_left == 0;
        };
        return std::ranges::all_of(out_, done) && std::ranges::all_of(in_, done) &&
               std::ranges::all_of(in_, reported);
    }

    bool progress() {
        std::size_t moved = 0;
        for (std::size_t i = 0; i < out_.size(); ++i) moved += advance_out(i, out_[i]);
        for (std::size_t i = 0; i < in_.size(); ++i) moved += advance_in(sockets().incoming(i), in_[i]);
        return moved != 0;
    }

    void sleep() { sockets().sleep(); }

private:
    // The stream's next bytes, up to the end of `requests`.
    Runs next(const Stream& stream, std::uint64_t requests) const {
        Runs runs;
        const std::uint64_t end = requests * size_;
        for (std::uint64_t at = stream.bytes_moved; at < end && !runs.is_full();) {
            const std::size_t offset = spec_.places.of_request(at / size_) + at % size_;
            const std::size_t length = std::min(
                spec_.places.contiguous ? stream.memory.size() - offset : size_ - at % size_, end - at);
            runs.add(&stream.memory[offset], length);
            at = spec_.places.contiguous ? end : at + length;
        }
        return runs;
    }

    std::size_t advance_out(std::size_t socket, Stream& stream) {
        const std::uint64_t allowed = reads_ ? stream.heard : stream.posted;
        Runs data = next(stream, std::min(allowed, stream.bytes_moved / size_ + spec_.plan.settings.batch));
        const std::size_t sent = data.empty() ? 0 : sockets().send(socket, data);
        stream.bytes_moved += sent;
        // While data flows, a count is worth a system call only when one is due.
        const bool due =
            sent == 0 || (!reads_ && stream.bytes_moved / size_ >= stream.heard + 2 * report_every_);
        return sent + (due && stream.heard != stream.total ? hear(socket, stream) : 0);
    }

    std::size_t hear(std::size_t socket, Stream& stream) {
        Count& count = stream.count;
        if (count.bytes_left == 0) count.bytes_left = sizeof count.value;
        const std::size_t got = sockets().receive(socket, count.rest());
        count.bytes_left -= got;
        if (count.bytes_left == 0) stream.heard = std::min(count.value, stream.total);
        return got;
    }

    std::size_t advance_in(std::size_t socket, Stream& stream) {
        Runs room = next(stream, stream.total);
        const std::size_t got = room.empty() ? 0 : sockets().receive(socket, room);
        stream.bytes_moved += got;

        Count& count = stream.count;
        const std::uint64_t now = reads_ ? stream.posted : stream.bytes_moved / size_;
        const bool due = now > count.value && now >= std::min(count.value + report_every_, stream.total);
        if (count.bytes_left == 0 && due) count = {now, sizeof now};
        const std::size_t sent = count.bytes_left == 0 ? 0 : sockets().send(socket, count.rest());
        count.bytes_left -= sent;
        return got + sent;
    }

    FlowSpec spec_;
    std::uint64_t size_;
    bool reads_;
    std::uint64_t report_every_;
    std::vector<std::uint64_t> counts_;
    std::vector<Stream> out_, in_;
};

}  // namespace

std::unique_ptr<Flow> open_flow(const Endpoint& endpoint, const FlowSpec& spec) {
    return std::make_unique<TcpFlow>(endpoint, spec);
}

}  // namespace wiregap::tcp
