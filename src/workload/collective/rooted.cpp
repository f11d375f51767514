// The collectives with a root. Each algorithm is a tree: a chain round the ring, a binomial tree, or a star.

#include "workload/collective/algorithms.hpp"

namespace wiregap {
namespace {

// A rank, and the consecutive ranks that hang from it.
struct Branch {
    unsigned rank, first, end;

    bool is_leaf() const { return end - first == 1; }
    Range blocks(std::size_t block) const { return {first * block, (end - first) * block}; }
};

struct Family {
    Branch own;
    std::optional<unsigned> parent{};
    std::vector<Branch> children{};  // the largest first
};

// The root of a subtree hands half of its ranks to a new child, until it is alone.
Family binomial_tree(unsigned rank, Branch branch) {
    Family family{branch};
    while (!branch.is_leaf()) {
        const unsigned middle = (branch.first + branch.end + 1) / 2;
        const bool keeps_lower = branch.rank < middle;
        const Branch given =
            keeps_lower ? Branch{middle, middle, branch.end} : Branch{branch.first, branch.first, middle};
        if (rank >= given.first && rank < given.end) {
            family = {given, branch.rank};
            branch = given;
            continue;
        }
        if (branch.rank == rank) family.children.push_back(given);
        (keeps_lower ? branch.end : branch.first) = middle;
    }
    return family;
}

Family family_of(const Writer& writer) {
    const Plan& plan = writer.plan();
    const unsigned rank = writer.rank();
    if (plan.algorithm == Algorithm::tree) return binomial_tree(rank, {plan.root, 0, plan.ranks()});

    const RankRing all = writer.everyone();
    const auto leaf = [](unsigned one) { return Branch{one, one, one + 1}; };
    Family family{rank == plan.root ? Branch{rank, 0, plan.ranks()} : leaf(rank)};
    if (plan.algorithm == Algorithm::pairwise) {
        if (rank != plan.root) return {family.own, plan.root};
        for (unsigned step = 1; step < plan.ranks(); ++step) family.children.push_back(leaf(all.after(step)));
        return family;
    }
    // The data goes in rank order, to the root or from it.
    const bool outwards = plan.workload == Workload::broadcast;
    if (rank != plan.root) family.parent = outwards ? all.before() : all.after();
    if (const unsigned child = outwards ? all.after() : all.before(); child != plan.root)
        family.children.push_back(leaf(child));
    return family;
}

// The parts of `range` that lie in each chunk of the buffer, with a scratch slot for each.
void each_cell(const Writer& writer, Range range, const auto& visit) {
    const std::size_t chunk = writer.plan().chunk.count;
    for (std::size_t cell = range.at / chunk; cell * chunk < range.at + range.size; ++cell)
        visit(range.within({cell * chunk, chunk}), writer.scratch(cell));
}

}  // namespace

void write_broadcast(Writer& writer) {
    const Family family = family_of(writer);
    const Layout& layout = writer.layout();
    each_cell(writer, {0, layout.input_size}, [&](Range cell, std::size_t /*slot*/) {
        const Range result = cell.from(layout.output);
        const Range data = family.parent ? result : cell.from(layout.input);
        if (family.parent) writer.land(*family.parent, result);
        for (const Branch& child : family.children) writer.send(child.rank, data, result.at);
        writer.copy(data, result.at);
    });
}

void write_reduce(Writer& writer) {
    Family family = family_of(writer);
    std::ranges::reverse(family.children);
    const Layout& layout = writer.layout();
    each_cell(writer, {0, layout.input_size}, [&](Range cell, std::size_t slot) {
        const std::size_t result = family.parent ? slot : layout.output + cell.at;
        Range sum = cell.from(layout.input);
        for (const Branch& child : family.children) {
            writer.reduce(child.rank, sum, result);
            sum.at = result;
        }
        if (family.parent) writer.send(*family.parent, sum);
    });
}

void write_gather(Writer& writer) {
    Family family = family_of(writer);
    std::ranges::reverse(family.children);
    const Layout& layout = writer.layout();
    const Range own{writer.rank() * layout.input_size, layout.input_size};
    each_cell(writer, family.own.blocks(own.size), [&](Range cell, std::size_t slot) {
        const Range mine = cell.within(own);
        const Range source{layout.input + (mine.at - own.at), mine.size};
        const std::size_t start = !family.parent         ? layout.output + cell.at
                                  : family.own.is_leaf() ? source.at
                                                         : slot;
        writer.copy(source, start + (mine.at - cell.at));
        for (const Branch& child : family.children) {
            const Range part = cell.within(child.blocks(own.size));
            const Range place{start + (part.at - cell.at), part.size};
            family.parent ? writer.receive(child.rank, place) : writer.land(child.rank, place);
        }
        const bool lands = family.parent == writer.plan().root;
        if (family.parent)
            writer.send(*family.parent, {start, cell.size},
                        lands ? std::optional(layout.output + cell.at) : std::nullopt);
    });
}

void write_scatter(Writer& writer) {
    const Family family = family_of(writer);
    const Layout& layout = writer.layout();
    const std::size_t block = layout.output_size;
    const auto home = [&](unsigned rank, Range part) {
        return Layout(writer.plan(), rank).output + (part.at - rank * block);
    };
    each_cell(writer, family.own.blocks(block), [&](Range cell, std::size_t slot) {
        if (family.parent && family.own.is_leaf())
            return writer.land(*family.parent, {home(writer.rank(), cell), cell.size});
        const std::size_t start = family.parent ? slot : layout.input + cell.at;
        const auto held = [&](Range part) { return Range{start + (part.at - cell.at), part.size}; };
        if (family.parent) writer.receive(*family.parent, held(cell));
        for (const Branch& child : family.children)
            if (const Range part = cell.within(child.blocks(block)); part.size != 0)
                writer.send(child.rank, held(part),
                            child.is_leaf() ? std::optional(home(child.rank, part)) : std::nullopt);
        const Range mine = cell.within({writer.rank() * block, block});
        writer.copy(held(mine), home(writer.rank(), mine));
    });
}

}  // namespace wiregap
