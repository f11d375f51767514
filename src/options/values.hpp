#pragma once

// The forms of option values. Each throws a UsageError that says what is valid.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/request.hpp"

namespace wiregap {

std::uint64_t parse_count(std::string_view word, std::uint64_t least, std::uint64_t most);
std::vector<std::string> parse_list(std::string_view words);
template <Named E>
std::vector<E> parse_names(std::string_view words) {
    std::vector<E> values;
    for (const std::string& word : parse_list(words)) values.push_back(parse_name<E>(word));
    return values;
}

// "host", "cuda" or "cuda:1", or a list of them.
std::vector<MemoryChoice> parse_memory(std::string_view words);

// "4M", or "8:1G" for a doubling sweep.
std::vector<Bytes> parse_sizes(std::string_view word);
std::vector<Bytes> sweep(Bytes first, Bytes last, std::uint64_t factor);
std::vector<Edge> parse_pairs(std::string_view words);
unsigned parse_mtu(std::string_view word);
bool parse_switch(std::string_view word);
// "on" is none, and "off" is 0.
std::optional<unsigned> parse_inline(std::string_view word);
// "50%" is 0.5.
double parse_share(std::string_view word);
double parse_skew(std::string_view word);
// "gpu1:7471" or "[fd00::1]:7471"
std::pair<std::string, std::uint16_t> parse_rendezvous(std::string_view word);

}  // namespace wiregap
