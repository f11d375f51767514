#include "model/request.hpp"

#include <fmt/format.h>

namespace wiregap {

std::string argument(const std::vector<Edge>& pairs) {
    std::vector<std::string> words;
    words.reserve(pairs.size());
    for (const Edge& pair : pairs) words.push_back(fmt::format("{}:{}", pair.from, pair.to));
    return fmt::format("{}", fmt::join(words, ","));
}

Moe moe_of(const Request& request, unsigned ranks, unsigned nodes) {
    Moe moe;
    moe.phase = request.phase.value_or(moe.phase);
    moe.mode = request.mode.value_or(moe.mode);
    moe.type = request.token_type.value_or(moe.type);
    moe.tokens = request.tokens.value_or(moe.is_normal() ? moe.tokens : 128);
    moe.hidden = request.hidden.value_or(moe.hidden);
    moe.experts =
        request.experts.value_or(std::max((moe.is_normal() ? moe.experts : 288) / ranks, 1U) * ranks);
    moe.topk = request.topk.value_or(moe.topk);
    moe.groups = request.groups.value_or(moe.is_normal() ? std::min(nodes, 4U) : nodes);
    moe.skew = request.skew.value_or(moe.skew);
    return moe;
}

}  // namespace wiregap
