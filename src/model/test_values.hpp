#pragma once

// The values of test data. All is constexpr, so that a GPU's kernels compute them with the same code.

#include <algorithm>
#include <bit>

#include "model/collectives.hpp"

namespace wiregap {

constexpr std::uint64_t golden = 0x9e3779b97f4a7c15;

constexpr std::uint64_t word_at(std::uint64_t seed, std::uint64_t index) {
    const std::uint64_t word = seed + index * golden;
    return word ^ (word >> 29U);
}
// The seed of the words that start with this one.
constexpr std::uint64_t seed_behind(std::uint64_t word) { return word ^ (word >> 29U) ^ (word >> 58U); }

// Small whole numbers, which every type holds, and whose reduction is exact in any order.
struct Numbers {
    Element element;
    Reduction reduction;
    unsigned ranks;
    std::uint64_t seed;
};

// At each place, a run of ranks that starts anywhere holds base, base + 1, base + 2... The others hold what
// changes nothing. So any result is known in one step, and fits the type for any number of ranks.
class Formula {
public:
    explicit constexpr Formula(const Numbers& numbers)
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

    constexpr std::uint32_t input(std::size_t index, std::uint32_t rank) const {
        const std::uint32_t bits = bits_at(index);
        const std::uint32_t start = (bits >> 16U) * ranks_ >> 16U;
        const std::uint32_t place = rank - start + (rank < start ? ranks_ : 0);
        const std::uint32_t base = (bits & mask_) + 1;
        const std::uint32_t other = place < run_ ? inside_.of(base) + slope_ * place : outside_.of(base);
        return place == 0 ? base : other;
    }
    constexpr std::uint32_t result(std::size_t index) const {
        return result_.of((bits_at(index) & mask_) + 1);
    }

private:
    struct Line {
        std::uint32_t times, plus;
        constexpr std::uint32_t of(std::uint32_t base) const { return times * base + plus; }
    };

    constexpr std::uint32_t bits_at(std::size_t index) const {
        std::uint32_t bits = (seed_ + static_cast<std::uint32_t>(index)) * 0x9e3779b1U;
        bits = (bits ^ (bits >> 15U)) * 0x85ebca6bU;
        return bits ^ (bits >> 13U);
    }

    std::uint32_t seed_, ranks_, run_ = 0, mask_ = 0;
    Line result_{}, inside_{1, 0}, outside_{0, 0};
    std::uint32_t slope_ = 1;
};

// Calls `use` with a function that gives `number(index)` as an element.
constexpr auto as_elements(Element element, auto number, auto use) {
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

// What a buffer should hold.
struct Pattern {
    enum class Kind { words, input, result };

    Kind kind;
    std::uint64_t key;  // the words' seed, the input's rank, or the result's first element
    Element element = Element::u8;
    Formula formula{{Element::u8, Reduction::sum, 1, 0}};

    // Calls `use` with a function from an index to the value there.
    constexpr auto visit(auto use) const {
        if (kind == Kind::words) return use([seed = key](std::size_t i) { return word_at(seed, i); });
        if (kind == Kind::result)
            return as_elements(
                element, [*this](std::size_t i) { return formula.result(key + i); }, use);
        return as_elements(
            element, [*this](std::size_t i) { return formula.input(i, static_cast<std::uint32_t>(key)); },
            use);
    }
};

}  // namespace wiregap
