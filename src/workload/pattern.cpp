#include "workload/pattern.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "backend/gpu/gpu.hpp"

namespace wiregap {
namespace {

// Makes the values a block at a time, where the compiler can vectorise them, and hands over their bytes.
// Stops at the first block for which `use` returns an offset.
template <class Value, class Use>
std::optional<std::size_t> each_block(std::size_t bytes, Value value, Use use, Heartbeat& heartbeat) {
    using Element = decltype(value(0));
    std::array<Element, 1024> block;
    for (std::size_t at = 0; at < bytes; at += sizeof block) {
        const std::size_t length = std::min(sizeof block, bytes - at);
        const std::size_t first = at / sizeof(Element);
        const std::size_t count = (length + sizeof(Element) - 1) / sizeof(Element);
        for (std::size_t i = 0; i < count; ++i) block[i] = value(first + i);
        if (const std::optional<std::size_t> found = use(at, std::as_bytes(std::span(block)).first(length)))
            return found;
        heartbeat.beat();
    }
    return std::nullopt;
}

void fill(std::span<std::byte> memory, const Pattern& pattern, Processor by) {
    by.heartbeat.beat();
    if (by.gpu != nullptr) return by.gpu->fill(memory, pattern);
    const auto copy = [&](std::size_t at, std::span<const std::byte> block) {
        std::memcpy(&memory[at], block.data(), block.size());
        return std::optional<std::size_t>();
    };
    pattern.visit([&](auto value) { return each_block(memory.size(), value, copy, by.heartbeat); });
}

std::optional<std::size_t> check(std::span<const std::byte> memory, const Pattern& pattern, Processor by) {
    by.heartbeat.beat();
    if (by.gpu != nullptr) return by.gpu->check(memory, pattern);
    const auto compare = [&](std::size_t at, std::span<const std::byte> block) -> std::optional<std::size_t> {
        if (std::memcmp(&memory[at], block.data(), block.size()) == 0) return std::nullopt;
        return at +
               static_cast<std::size_t>(std::ranges::mismatch(block, memory.subspan(at)).in1 - block.begin());
    };
    return pattern.visit([&](auto value) { return each_block(memory.size(), value, compare, by.heartbeat); });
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

void fill_bytes(std::span<std::byte> memory, std::uint64_t seed, Processor by) {
    fill(memory, {Pattern::Kind::words, seed}, by);
}

std::optional<std::size_t> check_bytes(std::span<const std::byte> memory, std::uint64_t seed, Processor by) {
    return check(memory, {Pattern::Kind::words, seed}, by);
}

void fill_numbers(std::span<std::byte> memory, const Numbers& numbers, unsigned rank, Processor by) {
    fill(memory, {Pattern::Kind::input, rank, numbers.element, Formula(numbers)}, by);
}

std::optional<std::size_t> check_numbers(std::span<const std::byte> memory, const Numbers& numbers,
                                         std::size_t first, Processor by) {
    const auto offset = check(memory, {Pattern::Kind::result, first, numbers.element, Formula(numbers)}, by);
    return offset ? std::optional(*offset / width_of(numbers.element)) : std::nullopt;
}

}  // namespace wiregap
