#include "backend/gpu/paths.hpp"
#include "backend/gpu/relay.hpp"

namespace wiregap {
namespace {

std::vector<Relay::Way> ways_of(const std::vector<Channel>& channels) {
    std::vector<Relay::Way> ways;
    ways.reserve(channels.size());
    for (const Channel& channel : channels) ways.push_back({channel, channel.largest});
    return ways;
}

class StagedChannels final : public OverRelay<Channels> {
public:
    StagedChannels(const Backend& backend, const Endpoint& endpoint, const ChannelSpec& spec, DataPath path)
        : OverRelay(path, Relay(backend, endpoint, spec.plan, gpu_holding(spec.memory), ways_of(spec.out),
                                ways_of(spec.in), 2UL * spec.plan.settings.depth)),
          memory_(spec.memory.bytes),
          staging_(memory_beside(spec.memory, spec.staging_of(spec.in.size(), 1))) {
        for (std::size_t qp = 0; qp < spec.in.size(); ++qp)
            in_.push_back({staging_.bytes.data() + spec.staging_of(qp, 1)});
    }

    bool needs_attention() const override { return true; }
    bool attend() override { return progress(); }

    bool try_send(std::size_t qp, std::span<const std::byte> data,
                  std::optional<std::size_t> /*landing*/) override {
        return relay().try_push(qp, data);
    }

    const std::byte* try_receive(std::size_t qp, std::size_t size, std::optional<std::size_t> landing,
                                 std::byte* room) override {
        End& end = in_[qp];
        if (end.message == nullptr) {
            std::byte* place = landing ? &memory_[*landing] : room != nullptr ? room : end.staging;
            if (!relay().try_pull(qp, {place, size})) return nullptr;
            end.message = place;
            ++end.count;
        }
        return relay().pulled(qp) == end.count ? end.message : nullptr;
    }

    void release(std::size_t qp) override { in_[qp].message = nullptr; }
    bool progress() override { return relay().progress(); }
    std::size_t unfinished(std::size_t qp) override { return relay().unsent(qp); }

private:
    struct End {
        std::byte* staging;
        const std::byte* message = nullptr;
        std::uint64_t count = 0;
    };

    std::span<std::byte> memory_;
    Region staging_;
    std::vector<End> in_;
};

// Nothing is one-sided here. The poster sends each operation as an order, and the data follows in pieces.
class StagedTransfers final : public OverRelay<Transfers> {
public:
    // The ways are orders, written data and data that is read: the poster's first, then the target's.
    struct Ways {
        explicit Ways(const TransferSpec& spec)
            : piece(std::min({largest_size(spec.plan), 1_MiB, spec.plan.max_message.value_or(1_MiB)}).count) {
            for (const bool posts : {true, false}) {
                const std::optional<Qp>& qp = posts ? spec.posting : spec.serving;
                if (!qp) continue;
                const unsigned poster = spec.plan.poster(qp->edge);
                const Edge forth{poster, qp->edge.from + qp->edge.to - poster};
                const auto add = [&](std::vector<Relay::Way>& list, Edge edge, unsigned kind) {
                    list.push_back(
                        {{edge, 3 * qp->index + kind}, kind == 0 ? sizeof(Operation) : piece, kind == 0});
                    return list.size() - 1;
                };
                Side& side = posts ? posting : serving;
                side.orders = add(posts ? out : in, forth, 0);
                if (spec.writes()) side.writes = add(posts ? out : in, forth, 1);
                if (spec.reads()) side.reads = add(posts ? in : out, {forth.to, forth.from}, 2);
            }
        }

        struct Side {
            std::size_t orders = 0, writes = 0, reads = 0;
        };
        std::size_t piece;
        std::vector<Relay::Way> out, in;
        Side posting, serving;
    };

    StagedTransfers(const Backend& backend, const Endpoint& endpoint, const TransferSpec& spec, DataPath path,
                    const Ways& ways)
        : OverRelay(path, open_relay(backend, endpoint, spec, ways)), spec_(spec), ways_(ways) {}

    bool needs_attention() const override { return spec_.serving.has_value(); }
    bool attend() override { return serve(); }

    void post(unsigned /*caller*/, const Operation& operation) override {
        orders_.push_back(operation);
        (operation.reads != 0 ? reading_ : writing_).waiting.push_back(operation);
    }

    bool poll(unsigned /*caller*/, std::vector<std::uint32_t>& tags) override {
        bool moved = false;
        for (; !orders_.empty() &&
               relay().try_push(ways_.posting.orders, std::as_bytes(std::span(&orders_.front(), 1)));
             moved = true)
            orders_.pop_front();
        moved = advance(writing_, spec_.local,
                        [&](auto piece) { return relay().try_push(ways_.posting.writes, piece); }) ||
                moved;
        moved = advance(reading_, spec_.local,
                        [&](auto piece) { return relay().try_pull(ways_.posting.reads, piece); }) ||
                moved;
        moved = serve() || moved;
        if (!writing_.started.empty()) writing_.finish(relay().delivered(ways_.posting.writes), tags);
        if (!reading_.started.empty()) reading_.finish(relay().pulled(ways_.posting.reads), tags);
        return moved || !tags.empty();
    }

private:
    // Operations of one direction, in order.
    struct Line {
        std::deque<Operation> waiting;
        std::size_t block = 0, within = 0;  // of the first one's next piece
        std::uint64_t pieces = 0;
        std::deque<std::pair<std::uint32_t, std::uint64_t>> started;  // tags, and the pieces up to their ends

        void finish(std::uint64_t done, std::vector<std::uint32_t>& tags) {
            for (; !started.empty() && started.front().second <= done; started.pop_front())
                tags.push_back(started.front().first);
        }
    };

    static Relay open_relay(const Backend& backend, const Endpoint& endpoint, const TransferSpec& spec,
                            const Ways& ways) {
        Plan plan = spec.plan;
        plan.chunk = {std::max(ways.piece, sizeof(Operation))};
        plan.settings.depth = static_cast<unsigned>(std::clamp((8_MiB).count / ways.piece, 8UL, 64UL));
        return {backend, endpoint, plan, gpu_holding(spec.memory()), ways.out, ways.in, plan.settings.depth};
    }

    bool advance(Line& line, const Region& memory, auto try_move) const {
        const std::uint64_t before = line.pieces;
        while (!line.waiting.empty()) {
            const Operation& operation = line.waiting.front();
            const std::size_t size = std::min(ways_.piece, operation.size - line.within);
            if (!try_move(
                    memory.bytes.subspan(operation.offset + spec_.blocks[line.block] + line.within, size)))
                break;
            ++line.pieces;
            line.within = (line.within + size) % operation.size;
            if (line.within != 0 || ++line.block != spec_.blocks.size()) continue;
            line.block = 0;
            line.started.emplace_back(operation.tag, line.pieces);
            line.waiting.pop_front();
        }
        return line.pieces != before;
    }

    bool serve() {
        bool moved = false;
        for (Operation order{};
             spec_.serving &&
             relay().try_pull(ways_.serving.orders, std::as_writable_bytes(std::span(&order, 1)));
             moved = true)
            (order.reads != 0 ? giving_ : taking_).waiting.push_back(order);
        moved = advance(giving_, spec_.exposed,
                        [&](auto piece) { return relay().try_push(ways_.serving.reads, piece); }) ||
                moved;
        moved = advance(taking_, spec_.exposed,
                        [&](auto piece) { return relay().try_pull(ways_.serving.writes, piece); }) ||
                moved;
        giving_.started.clear();
        taking_.started.clear();
        return relay().progress() || moved;
    }

    TransferSpec spec_;
    Ways ways_;
    std::deque<Operation> orders_;
    Line writing_, reading_, giving_, taking_;
};

}  // namespace

std::unique_ptr<Channels> open_staged(const Backend& backend, const Endpoint& endpoint,
                                      const ChannelSpec& spec, DataPath path) {
    return std::make_unique<StagedChannels>(backend, endpoint, spec, path);
}

std::unique_ptr<Transfers> open_staged(const Backend& backend, const Endpoint& endpoint,
                                       const TransferSpec& spec, DataPath path) {
    return std::make_unique<StagedTransfers>(backend, endpoint, spec, path, StagedTransfers::Ways(spec));
}

}  // namespace wiregap
