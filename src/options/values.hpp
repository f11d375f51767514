#pragma once

// Parsers for the values of options. Each throws a UsageError that says what is valid.

#include <fmt/core.h>

#include <charconv>

#include "model/request.hpp"

namespace wiregap {

inline std::uint64_t parse_count(std::string_view word, std::uint64_t least, std::uint64_t most) {
    std::uint64_t value = 0;
    const auto [end, error] = std::from_chars(word.begin(), word.end(), value);
    if (error != std::errc{} || end != word.end() || value < least || value > most)
        throw UsageError(fmt::format("'{}' is not a whole number from {} to {}", word, least, most));
    return value;
}

inline std::vector<std::string> parse_list(std::string_view words) {
    std::vector<std::string> list;
    for (std::size_t start = 0; start <= words.size();) {
        const std::size_t end = std::min(words.find(',', start), words.size());
        const std::size_t first = words.find_first_not_of(' ', start);
        if (first >= end)
            throw UsageError(fmt::format("'{}' has an empty entry; give names with commas between", words));
        list.emplace_back(words.substr(first, words.find_last_not_of(' ', end - 1) + 1 - first));
        start = end + 1;
    }
    return list;
}

inline std::vector<Bytes> sweep(Bytes first, Bytes last, std::uint64_t factor) {
    if (first > last)
        throw UsageError(fmt::format("a sweep goes from the smaller size to the larger, not from {} to {}",
                                     text(first), text(last)));
    std::vector<Bytes> sizes;
    for (Bytes size = first; size <= last; size = size * factor) sizes.push_back(size);
    return sizes;
}

// "4M", or "8:1G" for a doubling sweep.
inline std::vector<Bytes> parse_sizes(std::string_view word) {
    const std::size_t colon = word.find(':');
    if (colon == std::string_view::npos) return {parse_bytes(word)};
    return sweep(parse_bytes(word.substr(0, colon)), parse_bytes(word.substr(colon + 1)), 2);
}

inline std::vector<Edge> parse_pairs(std::string_view words) {
    std::vector<Edge> pairs;
    for (const std::string& pair : parse_list(words)) {
        const std::size_t colon = pair.find(':');
        if (colon == std::string::npos)
            throw UsageError(fmt::format("'{}' is not FROM:TO, as in 0:1,2:3", pair));
        const auto rank = [](const std::string& word) {
            return static_cast<unsigned>(parse_count(word, 0, 65535));
        };
        pairs.push_back({rank(pair.substr(0, colon)), rank(pair.substr(colon + 1))});
    }
    return pairs;
}

inline std::vector<MemoryChoice> parse_memory(std::string_view words) {
    std::vector<MemoryChoice> choices;
    for (const std::string& word : parse_list(words)) {
        const bool has_number = word.starts_with("cuda:");
        if (!has_number && word != "host" && word != "cuda")
            throw UsageError(fmt::format("'{}' is not one of host, cuda, cuda:N", word));
        choices.push_back({word != "host"});
        if (has_number) choices.back().number = parse_count(word.substr(sizeof "cuda:" - 1), 0, 127);
    }
    return choices;
}

inline unsigned parse_mtu(std::string_view word) {
    for (unsigned mtu = 256; mtu <= 4096; mtu *= 2)
        if (word == std::to_string(mtu)) return mtu;
    throw UsageError(fmt::format("'{}' is not one of 256, 512, 1024, 2048, 4096", word));
}

// In hexadecimal, as the tools print it.
inline unsigned parse_pkey(std::string_view word) {
    const std::string_view digits = word.substr(word.starts_with("0x") ? 2 : 0);
    unsigned key = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), key, 16);
    if (error != std::errc{} || end != digits.end() || key > 0xffff || (key & 0x7fffU) == 0)
        throw UsageError(fmt::format("'{}' is not a partition's key, such as 0x8001", word));
    return key;
}

inline bool parse_switch(std::string_view word) {
    if (word != "on" && word != "off") throw UsageError(fmt::format("'{}' is not one of on, off", word));
    return word == "on";
}

inline std::optional<unsigned> parse_inline(std::string_view word) {
    if (word == "on") return std::nullopt;
    return word == "off" ? 0 : static_cast<unsigned>(parse_count(word, 0, 65536));
}

// "50%" is 0.5.
inline double parse_share(std::string_view word) {
    double value = 0;
    const auto [end, error] = std::from_chars(word.begin(), word.end(), value);
    if (error != std::errc{} || std::string_view(end, word.end()) != "%" || !(value >= 0 && value <= 100))
        throw UsageError(fmt::format("'{}' is not a percentage from 0 to 100, such as 50%", word));
    return value / 100;
}

inline double parse_skew(std::string_view word) {
    double value = 0;
    const auto [end, error] = std::from_chars(word.begin(), word.end(), value);
    if (error != std::errc{} || end != word.end() || !(value >= 0 && value <= 4))
        throw UsageError(fmt::format("'{}' is not a number from 0 to 4", word));
    return value;
}

inline std::pair<std::string, std::uint16_t> parse_rendezvous(std::string_view word) {
    const std::size_t colon = word.rfind(':');
    if (colon == std::string_view::npos || colon == 0)
        throw UsageError(fmt::format("'{}' is not HOST:PORT, as in node1:7471 or [fd00::1]:7471", word));
    std::string_view host = word.substr(0, colon);
    if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
    return {std::string(host), static_cast<std::uint16_t>(parse_count(word.substr(colon + 1), 1, 65535))};
}

template <Named E>
std::vector<E> parse_names(std::string_view words) {
    std::vector<E> values;
    for (const std::string& word : parse_list(words)) values.push_back(parse_name<E>(word));
    return values;
}

}  // namespace wiregap
