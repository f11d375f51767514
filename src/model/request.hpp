#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/plan.hpp"

namespace wiregap {

WIREGAP_ENUM(Command, bench, diagnose, scan);

// Whose table `bench` prints.
WIREGAP_ENUM(TableFormat, wiregap, perftest, nccl_tests);

// An entry of --memory.
struct MemoryChoice {
    bool on_gpu = false;
    std::optional<unsigned> number{};
};

// What the user asked for, as typed. What is unset gets a tuned value in the plan.
struct Request {
    Command command = Command::diagnose;
    Workload workload = Workload::allreduce;
    std::optional<std::string> transport, library;
    std::optional<unsigned> nodes;
    std::vector<Bytes> sizes;
    std::vector<Edge> pairs;
    std::optional<Algorithm> algorithm;
    std::optional<Element> element;
    std::optional<Reduction> reduction;
    std::optional<unsigned> root;
    std::optional<Bytes> chunk, span;
    std::optional<unsigned> depth, batch, qps, threads, mtu, rails;
    std::optional<Completion> completion;
    std::optional<Registration> registration;
    std::optional<unsigned> inline_bytes, traffic_class, service_level, qp_timeout;
    std::optional<bool> relaxed_ordering, shared_memory;
    std::optional<HugePages> huge_pages;
    std::optional<Pin> pin;
    std::optional<unsigned> blocks, concurrency;
    std::optional<Scatter> layout;
    std::optional<double> vary;
    std::optional<std::uint64_t> seed;
    bool bidirectional = false, alternate = false, shared_qp = false, notify = false, in_place = false;
    std::optional<std::uint64_t> iters, warmup, repeats;
    std::optional<Seconds> duration, interval;
    Seconds budget{20};
    std::optional<BitRate> link_rate;
    std::optional<Allocation> allocation;
    std::optional<GpuPath> gpu_path;
    bool strict = false, by_rdma_cm = false, report_gbits = false, incast = false;
    std::optional<TableFormat> format;
    std::optional<unsigned> pkey;
    std::optional<std::string> provider;
    std::vector<CopyKind> copies;
    std::optional<HostMemory> host_memory;
    std::optional<unsigned> peer;
    std::vector<Engine> engines;
    bool all_engines = false;
    std::optional<Access> access;
    std::optional<bool> direct;
    std::optional<Bytes> file_size;
    std::optional<Phase> phase;
    std::optional<MoeMode> mode;
    std::optional<TokenType> token_type;
    std::optional<unsigned> tokens, hidden, experts, topk, groups;
    std::optional<double> skew;
    std::vector<Bytes> chunks;  // a sweep, in place of `chunk`
    GpuNumbers gpus;  // what all ranks' --memory comes to, once they are placed; empty if none has a GPU

    // These may differ from host to host.
    std::vector<std::string> devices;
    std::vector<MemoryChoice> memory;
    std::optional<std::string> file, switches;
    std::optional<unsigned> gid_index;
    Seconds timeout{30};

    bool wants_gpu() const { return std::ranges::any_of(memory, &MemoryChoice::on_gpu); }
};

std::string argument(const std::vector<Edge>& pairs);

// With DeepEP's defaults for what is unset.
Moe moe_of(const Request& request, unsigned ranks, unsigned nodes);

}  // namespace wiregap
