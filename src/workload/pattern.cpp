#include "workload/pattern.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "model/collectives.hpp"

namespace wiregap {
namespace {

constexpr std::uint64_t golden = 0x9e3779b97f4a7c15;

// Makes the values a block at a time, where the compiler can vectorise them, and hands over their bytes.
// Stops at the first block for which `use` returns an offset.
template <class Value, class Use>
std::optional<std::size_t> each_block(std::size_t bytes, Value value, Use use, Pulse& pulse) {
    using Element = decltype(value(0));
    std::array<Element, 1024> block;
    for (std::size_t at = 0; at < bytes; at += sizeof block) {
        const std::size_t length = std::min(sizeof block, bytes - at);
        const std::size_t first = at / sizeof(Element);
        const std::size_t count = (length + sizeof(Element) - 1) / sizeof(Element);
        for (std::size_t i = 0; i < count; ++i) block[i] = value(first + i);
        if (const std::optional<std::size_t> found = use(at, std::as_bytes(std::span(block)).first(length)))
            return found;
        pulse.beat();
    }
    return std::nullopt;
}

void fill(std::span<std::byte> memory, auto value, Pulse& pulse) {
    const auto copy = [&](std::size_t at, std::span<const std::byte> block) {
        std::memcpy(&memory[at], block.data(), block.size());
        return std::optional<std::size_t>();
    };
    each_block(memory.size(), value, copy, pulse);
}

std::optional<std::size_t> check(std::span<const std::byte> memory, auto value, Pulse& pulse) {
    const auto compare = [&](std::size_t at, std::span<const std::byte> block) -> std::optional<std::size_t> {
        if (std::memcmp(&memory[at], block.data(), block.size()) == 0) return std::nullopt;
        return at +
               static_cast<std::size_t>(std::ranges::mismatch(block, memory.subspan(at)).in1 - block.begin());
    };
    return each_block(memory.size(), value, compare, pulse);
}

auto words(std::uint64_t seed) {
    return [seed](std::size_t index) {
        const std::uint64_t word = seed + index * golden;
        return word ^ (word >> 29U);
    };
}

// At each place, a run of ranks that starts anywhere holds base, base + 1, base + 2... The others hold what
// changes nothing. So any result is known in one step, and fits the type for any number of ranks.
class Formula {
public:
    explicit Formula(const Numbers& numbers)
        : seed_(static_cast<std::uint32_t>(numbers.seed)), ranks_(numbers.ranks) {
        const bool is_narrow = width_of(numbers.element) < 4;
        const std::uint32_t exact = is_narrow ? 255 : 1U << 24U;
        const Reduction reduction = numbers.reduction;
        run_ = std::min(ranks_, reduction == Reduction::product ? 4U : is_narrow ? 15U : 4096U);
        const std::uint32_t steps = run_ * (run_ - 1) / 2;
        mask_ = std::bit_floor(std::min((exact - steps) / run_, 1U << 15U)) - 1;
        if (reduction == Reduction::product) {
            mask_ = 15;
            result_ = {1U << (run_ - 1), 0};
            inside_ = {0, 2};
            outside_ = {0, 1};
            slope_ = 0;
        } else if (reduction == Reduction::sum) {
            result_ = {run_, steps};
        } else {
            result_ = {1, reduction == Reduction::max ? run_ - 1 : 0};
            outside_ = {1, run_ / 2};
        }
    }

    std::uint32_t input(std::size_t index, std::uint32_t rank) const {
        const std::uint32_t bits = bits_at(index);
        const std::uint32_t start = (bits >> 16U) * ranks_ >> 16U;
        const std::uint32_t place = rank - start + (rank < start ? ranks_ : 0);
        const std::uint32_t base = (bits & mask_) + 1;
        const std::uint32_t other = place < run_ ? inside_.of(base) + slope_ * place : outside_.of(base);
        return place == 0 ? base : other;
    }
    std::uint32_t result(std::size_t index) const { return result_.of((bits_at(index) & mask_) + 1); }

private:
    struct Line {
        std::uint32_t times, plus;
        std::uint32_t of(std::uint32_t base) const { return times * base + plus; }
    };

    std::uint32_t bits_at(std::size_t index) const {
        std::uint32_t bits = (seed_ + static_cast<std::uint32_t>(index)) * 0x9e3779b1U;
        bits = (bits ^ (bits >> 15U)) * 0x85ebca6bU;
        return bits ^ (bits >> 13U);
    }

    std::uint32_t seed_, ranks_, run_, mask_;
    Line result_{}, inside_{1, 0}, outside_{0, 0};
    std::uint32_t slope_ = 1;
};

// Calls `use` with a function that gives `number(index)` as an element.
auto as_elements(Element element, auto number, auto use) {
    const auto as = [&](auto convert) {
        return use([=](std::size_t index) { return convert(static_cast<std::int32_t>(number(index))); });
    };
    constexpr auto bits_of = [](std::int32_t n) {
        return std::bit_cast<std::uint32_t>(static_cast<float>(n));
    };
    switch (element) {
        case Element::f32: return as(bits_of);
        case Element::f64: return as([](std::int32_t n) { return static_cast<double>(n); });
        case Element::f16:
            return as([=](std::int32_t n) {
                return static_cast<std::uint16_t>(n == 0 ? 0 : (bits_of(n) >> 13U) - ((127U - 15U) << 10U));
            });
        case Element::bf16:
            return as([=](std::int32_t n) { return static_cast<std::uint16_t>(bits_of(n) >> 16U); });
        case Element::i32: return as([](std::int32_t n) { return n; });
        case Element::i64: return as([](std::int32_t n) { return std::int64_t{n}; });
        default: return as([](std::int32_t n) { return static_cast<std::uint8_t>(n); });
    }
}

}  // namespace

std::uint64_t seed_of(std::uint64_t epoch, unsigned rank, unsigned stream) {
    std::uint64_t seed = 0;
    for (const std::uint64_t part : {epoch, std::uint64_t{rank}, std::uint64_t{stream}}) {
        seed = (seed + part + 1) * golden;
        seed ^= seed >> 32U;
    }
    return seed;
}

void fill_bytes(std::span<std::byte> memory, std::uint64_t seed, Pulse& pulse) {
    fill(memory, words(seed), pulse);
}

std::optional<std::size_t> check_bytes(std::span<const std::byte> memory, std::uint64_t seed, Pulse& pulse) {
    return check(memory, words(seed), pulse);
}

void fill_numbers(std::span<std::byte> memory, const Numbers& numbers, unsigned rank, Pulse& pulse) {
    as_elements(
        numbers.element, [formula = Formula(numbers), rank](std::size_t i) { return formula.input(i, rank); },
        [&](auto value) { fill(memory, value, pulse); });
}

std::optional<std::size_t> check_numbers(std::span<const std::byte> memory, const Numbers& numbers,
                                         std::size_t first, Pulse& pulse) {
    const auto offset = as_elements(
        numbers.element,
        [formula = Formula(numbers), first](std::size_t i) { return formula.result(first + i); },
        [&](auto value) { return check(memory, value, pulse); });
    return offset ? std::optional(*offset / width_of(numbers.element)) : std::nullopt;
}

}  // namespace wiregap
