#include "model/request.hpp"

#include <fmt/format.h>

namespace wiregap {
namespace {

std::string argument(const std::string& word) { return word; }
std::string argument(bool on) { return on ? "on" : "off"; }
std::string argument(std::unsigned_integral auto number) { return std::to_string(number); }
std::string argument(Named auto value) { return std::string(name(value)); }
template <Named E>
std::string argument(const std::vector<E>& values) {
    std::string list;
    for (const E value : values) list.append(list.empty() ? "" : ",").append(name(value));
    return list;
}

}  // namespace

std::string argument(const std::vector<Edge>& pairs) {
    std::vector<std::string> words;
    words.reserve(pairs.size());
    for (const Edge& pair : pairs) words.push_back(fmt::format("{}:{}", pair.from, pair.to));
    return fmt::format("{}", fmt::join(words, ","));
}

Terms terms_of(const Request& request) {
    Terms terms{{"version", WIREGAP_VERSION},
                {"command", argument(request.command)},
                {"workload", argument(request.workload)},
                {"--budget", argument(request.budget)}};
    const auto add = [&](const char* option, const auto& value) {
        if (value) terms[option] = argument(*value);
    };
    for (const Bytes size : request.sizes)
        terms["--size"] += (size == request.sizes.front() ? "" : ",") + argument(size);
    if (!request.pairs.empty()) terms["--pairs"] = argument(request.pairs);
    add("--transport", request.transport);
    add("--library", request.library);
    add("--nodes", request.nodes);
    add("--algo", request.algorithm);
    add("--dtype", request.element);
    add("--op", request.reduction);
    add("--root", request.root);
    add("--chunk", request.chunk);
    add("--span", request.span);
    add("--depth", request.depth);
    add("--batch", request.batch);
    add("--qps", request.qps);
    add("--threads", request.threads);
    add("--mtu", request.mtu);
    add("--completion", request.completion);
    add("--register", request.registration);
    add("--inline", request.inline_bytes);
    add("--tclass", request.traffic_class);
    add("--sl", request.service_level);
    add("--qp-timeout", request.qp_timeout);
    add("--huge-pages", request.huge_pages);
    add("--pin", request.pin);
    add("--blocks", request.blocks);
    add("--layout", request.layout);
    add("--concurrency", request.concurrency);
    add("--seed", request.seed);
    add("--interval", request.interval);
    if (request.vary) terms["--vary"] = fmt::format("{:g}%", *request.vary * 100);
    for (const auto& [flag, given] : {std::pair("--bidirectional", request.bidirectional),
                                      {"--alternate", request.alternate},
                                      {"--shared-qp", request.shared_qp},
                                      {"--notify", request.notify},
                                      {"--in-place", request.in_place},
                                      {"--strict", request.strict}})
        if (given) terms[flag] = "given";
    add("--relaxed-ordering", request.relaxed_ordering);
    add("--shared-memory", request.shared_memory);
    add("--iters", request.iters);
    add("--warmup", request.warmup);
    add("--duration", request.duration);
    add("--link-rate", request.link_rate);
    add("--alloc", request.allocation);
    add("--gpu-path", request.gpu_path);
    if (!request.copies.empty()) terms["--direction"] = argument(request.copies);
    add("--host-memory", request.host_memory);
    add("--peer", request.peer);
    if (!request.engines.empty()) terms["--engine"] = request.all_engines ? "all" : argument(request.engines);
    add("--access", request.access);
    add("--direct", request.direct);
    add("--file-size", request.file_size);
    return terms;
}

}  // namespace wiregap
