#include "workload/pattern.hpp"

#include <algorithm>
#include <array>
#include <cstring>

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

// A rank's value is a * weight + b, with a and b drawn for each place. So any sum is known in one step, and
// stays below 2^24 for 16,000 ranks.
auto sums(Addends addends) {
    std::uint32_t weights = 0;
    for (unsigned rank = addends.first; rank < addends.last; ++rank) weights += rank % 61 + 1;
    return [=](std::size_t index) {
        std::uint32_t draw = static_cast<std::uint32_t>(addends.seed + index) * 0x9e3779b1U;
        draw = (draw ^ (draw >> 15U)) * 0x85ebca6bU;
        const std::uint32_t sum =
            ((draw >> 28U) + 1) * weights + (draw >> 19U & 511U) * (addends.last - addends.first);
        return static_cast<float>(static_cast<std::int32_t>(sum));
    };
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

void fill_floats(std::span<float> memory, Addends addends, Pulse& pulse) {
    fill(std::as_writable_bytes(memory), sums(addends), pulse);
}

std::optional<std::size_t> check_floats(std::span<const float> memory, Addends addends, Pulse& pulse) {
    const auto offset = check(std::as_bytes(memory), sums(addends), pulse);
    return offset ? std::optional(*offset / sizeof(float)) : std::nullopt;
}

}  // namespace wiregap
