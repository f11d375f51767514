// Partial sums are kept in the output. A final result may overwrite one, since it was computed from it.

#include <bit>

#include "workload/collective/algorithms.hpp"

namespace wiregap {
namespace {

class Allreduce {
public:
    explicit Allreduce(Writer& writer)
        : writer_(writer), output_(writer.layout().output), own_(writer.layout().input) {}

    // Reduce-scatter round the ring, then all-gather.
    void ring() {
        const RankRing all = writer_.everyone();
        scatter_round(all, whole);
        gather_round(all, whole);
        finish(all.size());
    }

    // The ranks of a node reduce-scatter, so that each holds a share. Each then all-reduces its share with
    // the same local rank of the other nodes, through its own port.
    void two_level() {
        const Plan& plan = writer_.plan();
        const auto nodes = ranks_by_node(plan.nodes, plan.ranks());
        const std::size_t rails = rails_of(nodes);
        RankRing rail{{}, plan.nodes.empty() ? 0 : plan.nodes[writer_.rank()]};
        RankRing node{nodes[rail.place]};
        node.place =
            static_cast<std::size_t>(std::ranges::find(node.members, writer_.rank()) - node.members.begin());
        for (const auto& ranks : nodes) rail.members.push_back(ranks[node.place % rails]);

        among_the_first(node, rails, rails * nodes.size() < plan.ranks(), [&](const RankRing& core) {
            const auto share = [this, place = core.place, rails](Range slice) {
                return writer_.part(slice, place, rails);
            };
            scatter_round(core, whole);
            scatter_round(rail, share);
            gather_round(rail, share);
            gather_round(core, whole);
        });
        finish(rails * nodes.size());
    }

    // Partners at distances of 1, 2, 4... swap halves of what they hold, and then the same backwards.
    void halving_doubling() {
        among_a_power_of_two([this](std::size_t steps) {
            add(steps, [this, own = own_](std::size_t step, Range slice) {
                const std::size_t from = step == 0 ? own : output_;
                const Range kept = half(slice, step, writer_.rank());
                writer_.send(partner(step), half(slice, step, partner(step)).from(from));
                writer_.reduce(partner(step), kept.from(from), output_ + kept.at);
            });
            add(steps, [this, steps](std::size_t turn, Range slice) {
                const std::size_t step = steps - 1 - turn;
                hand_over(partner(step), half(slice, step, writer_.rank()));
                writer_.land(partner(step), half(slice, step, partner(step)).from(output_));
            });
        });
        finish(std::bit_floor(writer_.plan().ranks()));
    }

    // The same partners swap and sum everything: half the steps, for more bytes.
    void recursive_doubling() {
        among_a_power_of_two([this](std::size_t steps) {
            add(steps, [this, own = own_](std::size_t step, Range slice) {
                const Range held = slice.from(step == 0 ? own : output_);
                writer_.send(partner(step), held);
                writer_.reduce(partner(step), held, output_ + slice.at);
            });
        });
        finish(1);
    }

    // As Gloo's AllreduceRing. Each round passes a whole buffer on, waits for a whole buffer, sums it, and
    // copies it for the next round.
    void naive_ring() {
        const RankRing all = writer_.everyone();
        const std::size_t size = writer_.plan().size.count;
        const Range inbox{writer_.layout().scratch, size};
        const Range outbox = inbox.from(size);
        for (std::size_t round = 0; round + 1 < all.size(); ++round) {
            writer_.signal(all.before());
            writer_.await(all.after());
            writer_.send(all.after(), round == 0 ? Range{own_, size} : outbox, inbox.at);
            writer_.land(all.before(), inbox);
            writer_.reduce_here(inbox.at, {round == 0 ? own_ : output_, size}, output_);
            if (round + 2 < all.size()) writer_.copy(inbox, outbox.at);
        }
    }

private:
    using Share = std::function<Range(Range slice)>;
    static Range whole(Range slice) { return slice; }

    // A rank that sits a phase out still counts it, to stay in step with the others.
    void add(std::size_t steps, std::function<void(std::size_t, Writer::Slice)> write) {
        phases_.push_back({stands_aside_ ? 0 : steps, std::move(write)});
    }
    void finish(std::size_t chunks) const { writer_.pipeline(writer_.plan().size.count, chunks, phases_); }
    void hand_over(unsigned peer, Range result) {
        writer_.send(peer, result.from(output_), output_ + result.at);
    }

    void scatter_round(const RankRing& group, const Share& share) {
        if (group.size() == 1) return;
        add(group.size() - 1, [this, group, share, own = own_](std::size_t step, Range slice) {
            const Range out = writer_.part(share(slice), group.behind(step + 1), group.size());
            const Range in = writer_.part(share(slice), group.behind(step + 2), group.size());
            writer_.send(group.after(), out.from(step == 0 ? own : output_));
            writer_.reduce(group.before(), in.from(own), output_ + in.at);
        });
        own_ = output_;
    }

    void gather_round(const RankRing& group, const Share& share) {
        if (group.size() == 1) return;
        add(group.size() - 1, [this, group, share](std::size_t step, Range slice) {
            hand_over(group.after(), writer_.part(share(slice), group.behind(step), group.size()));
            writer_.land(group.before(),
                         writer_.part(share(slice), group.behind(step + 1), group.size()).from(output_));
        });
    }

    // Only the first `count` members run `body`. Each of the others gives its data to one of them before, and
    // gets the result after.
    void among_the_first(const RankRing& group, std::size_t count, bool any_left_over, const auto& body) {
        const bool is_extra = group.place >= count;
        const std::size_t turns = (group.size() - 1 - group.place % count) / count;
        const auto extra_at = [group, count](std::size_t turn) {
            return group.members[group.place % count + (turn + 1) * count];
        };
        const unsigned host = group.members[group.place % count];
        if (any_left_over)
            add(turns, [=, this, own = own_](std::size_t turn, Range slice) {
                if (extra_at(turn) == writer_.rank()) writer_.send(host, slice.from(own));
                if (!is_extra)
                    writer_.reduce(extra_at(turn), slice.from(turn == 0 ? own : output_), output_ + slice.at);
            });
        if (turns != 0) own_ = output_;

        stands_aside_ = is_extra;
        body(RankRing{{group.members.begin(), group.members.begin() + static_cast<std::ptrdiff_t>(count)},
                      group.place % count});
        stands_aside_ = false;

        if (any_left_over)
            add(turns, [=, this](std::size_t turn, Range slice) {
                if (extra_at(turn) == writer_.rank()) writer_.land(host, slice.from(output_));
                if (!is_extra) hand_over(extra_at(turn), slice);
            });
    }

    void among_a_power_of_two(const auto& body) {
        const unsigned ranks = writer_.plan().ranks();
        among_the_first(
            writer_.everyone(), std::bit_floor(ranks), !std::has_single_bit(ranks),
            [&](const RankRing& core) { body(static_cast<std::size_t>(std::countr_zero(core.size()))); });
    }

    unsigned partner(std::size_t step) const { return writer_.rank() ^ (1U << step); }
    // What `rank` keeps of a slice after this step.
    Range half(Range slice, std::size_t step, unsigned rank) const {
        for (std::size_t bit = 0; bit <= step; ++bit) slice = writer_.part(slice, rank >> bit & 1U, 2);
        return slice;
    }

    Writer& writer_;
    std::size_t output_;
    std::size_t own_;  // where this rank's contribution lies: the input, until something was added to it
    std::vector<Writer::Phase> phases_;
    bool stands_aside_ = false;
};

}  // namespace

void write_allreduce(Writer& writer) {
    Allreduce allreduce(writer);
    switch (writer.plan().algorithm) {
        case Algorithm::naive_ring: return allreduce.naive_ring();
        case Algorithm::halving_doubling: return allreduce.halving_doubling();
        case Algorithm::recursive_doubling: return allreduce.recursive_doubling();
        case Algorithm::two_level: return allreduce.two_level();
        default: return allreduce.ring();
    }
}

}  // namespace wiregap
