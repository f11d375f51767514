#pragma once

#include "backend/libraries/libraries.hpp"
#include "backend/transports.hpp"
#include "options/joining.hpp"
#include "options/parsing.hpp"
#include "plan/refusals.hpp"

namespace wiregap {

constexpr unsigned most_local_ranks = 512;
constexpr unsigned most_intervals = 10000;

// What people bring along from other tools, or from `bench`.
constexpr auto foreign_options = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"-g", "nccl-tests' -g is --ranks here: each rank is a process"},
    {"-c", "leave out -c: the data is always checked, outside the timed part"},
    {"-m", "perftest's -m is --mtu here"},
    {"-i", "perftest's -i is part of the device here, as in -d mlx5_0:2"},
    {"-F", "leave out -F: the CPU's frequency does not enter the timing"},
    {"--report_gbits", "leave out --report_gbits: every rate is printed with its unit"},
    {"-D", "only bench takes -D; --budget bounds this command"},
    {"--duration", "only bench takes --duration; --budget bounds this command"},
});

// The options of `bench`, `diagnose` and `scan`, and the job that they describe.
class JobOptions {
public:
    JobOptions(CLI::App& app, Command command) : app_(app) {
        request_.command = command;
        const bool bench = command == Command::bench;
        add_ranks();
        command == Command::scan ? add_scan() : add_workloads(bench);
        add_transport();
        add_verbs();
        group_ = "Time";
        if (bench) {
            add("-n,--iters", "N", "Timed operations for each size", request_.iters,
                count<std::uint64_t>(1, 1ULL << 48U));
            add("-D,--duration", "TIME", "Timed seconds for each size (default 2s; in a sweep 0.5s)",
                request_.duration, parse_seconds);
            add("--interval", "TIME", "Print a rate this often, so that a dip shows", request_.interval,
                parse_seconds);
            add("-w,--warmup", "N", "Untimed operations first (default: about 0.1 s of them)",
                request_.warmup, count<std::uint64_t>(0, 1ULL << 48U));
        } else {
            add("--budget", "TIME",
                command == Command::scan
                    ? "Bounds the whole scan (default 20s)"
                    : "Bounds the diagnosis, once a disk's test file is ready (default 20s)",
                request_.budget, parse_seconds);
        }
        add("--timeout", "TIME", "Bounds any wait without progress (default 30s)", request_.timeout,
            parse_seconds);
        group_ = "Result";
        add("--link-rate", "RATE", "What the link should deliver, as in 100Gb/s, where the port does not say",
            request_.link_rate, parse_rate);
        add_outputs(&app, job_.outputs, group_);
        add_gate(&app, job_.gate, group_);
    }

    bool was_chosen() const { return app_.parsed(); }

    Job finish(const Environment& environment) {
        job_.launches = find_launches(environment);
        refuse_strangers();
        read_workload();
        read_type();
        read_sizes();
        place_in_job(job_, joining_);
        if (request_.iters && request_.duration) throw UsageError("give --iters or --duration, not both");
        if (request_.interval && request_.duration &&
            *request_.duration / *request_.interval > most_intervals)
            throw UsageError(fmt::format("--interval: a run may have {} intervals; give {} or more",
                                         most_intervals, text(*request_.duration / most_intervals)));
        if (request_.timeout < Seconds{1}) throw UsageError("--timeout: give 1s or more");
        const bool scans = request_.command == Command::scan;
        if (scans && job_.ranks < 2) throw UsageError("a scan needs 2 ranks or more");
        // A scan's pairs are its own affair.
        check_request(request_, scans ? job_.ranks + job_.ranks % 2 : job_.ranks);
        return job_;
    }

private:
    template <class T, class Parse>
    CLI::Option* add(Word names, Word form, Word help, T& target, Parse parse) {
        return add_stored(names, form, help, store_in(target, parse, names));
    }

    CLI::Option* add_stored(Word names, Word form, Word help, const std::function<void(Word)>& store) {
        return app_.add_option_function<std::string>(names, store, help)->type_name(form)->group(group_);
    }

    void add_flag(Word names, Word help, bool& target) { app_.add_flag(names, target, help)->group(group_); }

    void add_ranks() {
        group_ = "Ranks";
        add("--ranks", "N",
            request_.command == Command::scan
                ? "Start N ranks on this host (default: one for each RDMA port, at least 2)"
                : "Start N ranks on this host (default 2; for copy and disks 1; for NCCL one a GPU)",
            joining_.local_ranks, count(1, most_local_ranks));
        add("--nodes", "M", "Group them into M pretend nodes, and divide the NICs among those",
            request_.nodes, count(1, most_local_ranks));
        add("--rank", "R", "Join a job by hand, as rank R", joining_.rank, count(0, most_ranks - 1));
        add("--world", "N", "The number of ranks in that job", joining_.world, count(1, most_ranks));
        add("--rendezvous", "HOST:PORT",
            "Where its rank 0 listens. Under mpirun, srun and torchrun these three are known",
            joining_.rendezvous, parse_rendezvous);
        add("--listener", "FD", "", joining_.listener, count<int>(0, 1U << 30U))->group("");
        app_.add_flag("--own-mpirun", joining_.own_mpirun)->group("");
    }

    void add_scan() {
        workload_ = "write";
        group_ = "Transport";
        add("-s,--size", "SIZE", "Of each write (default 64K)", request_.sizes,
            [](Word word) { return std::vector{parse_bytes(word)}; });
        add("-d", "A,B,...", "--device, as in perftest", short_d_, [](Word word) { return word; });
    }

    void add_workloads(bool bench) {
        app_.add_option("workload", workload_,
                        std::string("write, read, send, pingpong; allreduce") +
                            (bench ? "" : " (the default)") +
                            ", allgather, reducescatter,\nalltoall, broadcast, reduce, gather, scatter, "
                            "sendrecv, barrier;\nmoe; copy, disk-read, disk-write" +
                            (bench ? "; sum (a reduction's arithmetic alone)" : ""))
            ->type_name("");
        add_workload(bench);
        add_collectives();
        add_moe(bench);
        add_load();
        add_gpus();
        add_disk(bench);
    }

    void add_workload(bool bench) {
        group_ = "Workload";
        add("-s,--size", "SIZE",
            bench ? "As in 4M, or 8:1G for a doubling sweep (default 64K; pingpong 8; collectives 4M;\non "
                    "GPUs 2M and 128M; copy 256M; disks 1M)"
                  : "As in 4M (default: large enough for the link)",
            request_.sizes, parse_sizes);
        if (bench)
            add_flag("-a,--all", "Sweep from 2 B (collectives: 8 B; disks: 4 KiB) to 8 MiB", all_sizes_);
        add("-b,--minbytes", "SIZE", bench ? "First size, as in nccl-tests" : "--size, as in nccl-tests",
            first_size_, parse_bytes);
        add("-e,--maxbytes", "SIZE", bench ? "Last size" : "The same size: only bench sweeps", last_size_,
            parse_bytes);
        add("-f,--stepfactor", "N", "Factor between the sizes of a sweep (default 2)", size_factor_,
            count(2, 1024));
        add("--pairs", "A:B,...", "Who sends to whom (default: the first half to the second)", request_.pairs,
            parse_pairs);
        add_flag("--bidirectional", "Each pair in both directions at once", request_.bidirectional);
        add("--blocks", "N", "An operation is N blocks of --size bytes", request_.blocks,
            count(1, 1U << 20U));
        add("--layout", "NAME", "Of those blocks: contiguous, strided or random (the default)",
            request_.layout, parse_name<Scatter>);
        add("--seed", "N", "For random layouts, sizes and routing (default 1)", request_.seed,
            count<std::uint64_t>(0, 1ULL << 48U));
        add("--span", "SIZE", "The memory that a pair's requests cycle through (default 1M)", request_.span,
            parse_bytes);
        add("--library", "NAME", "Whose code runs: native (the default), gloo, mpi or nccl", request_.library,
            [](Word word) {
                return word == "native" ? std::nullopt : std::optional<std::string>(find_library(word).name);
            });

        add("-d", "NAME", "--device, as in perftest; for a collective --dtype, as in nccl-tests", short_d_,
            [](Word word) { return word; });
    }

    void add_collectives() {
        group_ = "Collectives";
        add("--algo", "NAME", all_names<Algorithm>(), request_.algorithm, [](Word word) {
            return word == "auto" ? std::nullopt : std::optional(parse_name<Algorithm>(word));
        });
        add("--chunk", "SIZE",
            "The largest message, in moe cut to whole tokens; bench moe takes a sweep, as in 16K:1M",
            request_.chunks, parse_sizes);
        add("--datatype,--dtype", "NAME", all_names<Element>() + "; in moe fp8 (the default) or bf16", type_,
            [](Word word) { return word; });
        add("-o,--op", "NAME", all_names<Reduction>(), request_.reduction,
            [](Word word) { return word == "product" ? Reduction::product : parse_name<Reduction>(word); });
        add("-r,--root", "R", "Of broadcast, reduce, gather and scatter (default 0)", request_.root,
            count(0, most_ranks - 1));
        add("--shared-memory", "on|off", "Between the ranks of one node among several (default on)",
            request_.shared_memory, parse_switch);
        add_flag("--in-place", "The result takes the input's memory", request_.in_place);
    }

    void add_moe(bool bench) {
        group_ = "Mixture of experts";
        add("--mode", "normal|low-latency",
            "Through one rank of each node (the default), or straight to each expert", request_.mode,
            parse_name<MoeMode>);
        add("--phase", "dispatch|combine", bench ? "Only this one" : "The one to explain (default dispatch)",
            request_.phase, parse_name<Phase>);
        add("--tokens", "N", "Of each rank (default 4096; low-latency 128)", request_.tokens,
            count(1, 1U << 20U));
        add("--hidden", "N", "The values in a token (default 7168)", request_.hidden, count(1, 1U << 20U));
        add("--experts", "N",
            "Of all ranks (default 256; low-latency 288; less what the ranks do not divide)",
            request_.experts, count(1, 65536));
        add("--topk", "N", "The experts that a token chooses (default 8, at most 64)", request_.topk,
            count(1, 65536));
        add("--groups", "N", "The most nodes that a token may go to (default 4; low-latency all)",
            request_.groups, count(1, most_ranks));
        add("--skew", "S", "Expert i is chosen in proportion to 1 / i^S: 0 is even (the default), 1 strong",
            request_.skew, parse_skew);
    }

    void add_load() {
        group_ = "Load test";
        add("--concurrency", "N", "Keep N whole operations in flight, and time each", request_.concurrency,
            count(1, 65536));
        add("--vary", "PERCENT", "Draw their sizes from within this much of --size, as in 50%", request_.vary,
            parse_share);
        add_flag("--alternate", "Write and read in turn", request_.alternate);
        add_flag("--shared-qp", "All threads post to one queue pair", request_.shared_qp);
    }

    void add_gpus() {
        group_ = "GPUs";
        add("--memory", "host|cuda[:N],...",
            "Where the buffers are: one value, or one for each rank. Plain cuda takes a host's GPUs in turn",
            request_.memory, parse_memory);
        add("--alloc", "plain|vmm",
            "vmm is one range of several chunks, as PyTorch's expandable segments are", request_.allocation,
            parse_name<Allocation>);
        add("--gpu-path", "NAME", all_names<GpuPath>() + " (default: the first that works)",
            request_.gpu_path, parse_name<GpuPath>);
        add_flag("--strict", "Any fallback from the direct path is an error", request_.strict);
        add("--direction", "A,B,...", "copy: " + all_names<CopyKind>() + " (default: all; in diagnose h2d)",
            request_.copies, parse_names<CopyKind>);
        add("--host-memory", "pinned|pageable", "copy (default: both; in diagnose pinned)",
            request_.host_memory, parse_name<HostMemory>);
        add("--peer", "N", "copy: the GPU to copy to (default: every pair)", request_.peer, count(0, 127));
    }

    void add_disk(bool bench) {
        group_ = "Disk";
        add("--file", "PATH", "Made and kept if it is missing (default: a temporary file in this folder)",
            request_.file, [](Word word) {
                if (word.empty()) throw UsageError("give a path");
                return word;
            });
        add("--file-size", "SIZE", "Of a new file (default 1G), or the part of an existing one to use",
            request_.file_size, parse_bytes);
        add("--engine", "NAME",
            all_names<Engine>() + (bench ? "; several, or all" : "") +
                "\n(default: uring; for GPU memory cufile)",
            request_.engines, [this](Word word) {
                request_.all_engines = word == "all";
                return request_.all_engines ? std::vector{Engine::sync} : parse_names<Engine>(word);
            });
        add("--access", "sequential|random", "Either way each block comes once in a pass", request_.access,
            parse_name<Access>);
        add("--direct", "on|off", "Pass the page cache by (default: on, where the file system can)",
            request_.direct, parse_switch);
    }

    void add_transport() {
        group_ = "Transport";
        add("--transport", "NAME",
            "verbs, tcp, shm, ucx or nixl (default: verbs if a port is active, else tcp)", request_.transport,
            [](Word word) { return std::string(transport_named(word).name); });
        const bool scans = request_.command == Command::scan;
        add("--device", "A,B,...",
            scans ? "Each host's NICs to scan (default: all its fabric ports; for tcp one)"
                  : "NIC or NIC:PORT for each local rank, repeating as needed",
            request_.devices, parse_list);
        if (!scans)
            add("--rails", "N",
                "verbs: stripe each rank over N NICs; it takes N entries of --device (default 1)",
                request_.rails, count(1, 64));
        add("-t,--depth", "N",
            scans ? "Requests in flight on each queue pair"
                  : "Requests or chunks in flight on each queue pair, or of each thread to a file",
            request_.depth, count(1, 65536));
        add("--batch", "N", "Requests in one post, of which the last is signalled", request_.batch,
            count(1, 65536));
        add("-q,--qps", "N", "Queue pairs or connections for each thread and peer (default 1)", request_.qps,
            count(1, 1024));
        add("--threads", "N",
            scans ? "Threads for each pair (default 1)"
                  : "Threads for each pair, or for a rank's file (default 1)",
            request_.threads, count(1, 256));
        add("--completion", "poll|event", "Spin, or sleep until a completion", request_.completion,
            parse_name<Completion>);
        add("--huge-pages", "auto|on|off", "on takes reserved pages of 2 MiB (default: transparent ones)",
            request_.huge_pages, parse_name<HugePages>);
        add("--pin", "nic|none|all",
            "Of its CPUs a rank takes those near its NIC (the default), or any; all undoes a binding first",
            request_.pin, parse_name<Pin>);
        add_flag("--notify", "nixl: follow each transfer with a notification", request_.notify);
    }

    void add_verbs() {
        group_ = "Verbs";
        add("--register", "once|each", "Register memory once (the default), or for each request",
            request_.registration, parse_name<Registration>);
        add("--mtu", "N", "Path MTU, 256 to 4096 (default: the ports')", request_.mtu, parse_mtu);
        add("-x,--gid-index", "N", "GID table entry (default: the best that both ends have)",
            request_.gid_index, count(0, 255));
        add("--inline", "N|on|off",
            "Send messages of up to N bytes inside the request (default on: up to 220)",
            request_.inline_bytes, parse_inline);
        add("--tclass", "N", "Traffic class: DSCP times 4, plus ECN (default 0)", request_.traffic_class,
            count(0, 255));
        add("--sl", "N", "Service level (default 0)", request_.service_level, count(0, 15));
        add("--qp-timeout", "N",
            "Try again after 4.096 us times 2^N (default 18; collectives 20; moe more on a slow --link-rate)",
            request_.qp_timeout, count(1, 31));
        add("--relaxed-ordering", "on|off", "PCIe relaxed ordering (default on)", request_.relaxed_ordering,
            parse_switch);
    }

    void refuse_strangers() const {
        if (app_.remaining().empty()) return;
        const std::string word = app_.remaining().front();
        for (const auto& [foreign, hint] : foreign_options)
            if (word == foreign) throw UsageError(std::string(hint));
        std::vector<std::string> alike;
        for (const CLI::Option* option : app_.get_options())
            if (!option->get_group().empty() && word.size() > 3 &&
                option->get_name().starts_with(word.substr(0, 4)))
                alike.push_back(option->get_name());
        throw UsageError(fmt::format("{} does not take '{}'; {}--help lists what it takes", app_.get_name(),
                                     word,
                                     alike.empty() ? "" : fmt::format("try {}; ", fmt::join(alike, " or "))));
    }

    void read_workload() {
        const bool bench = request_.command == Command::bench;
        if (!workload_ && bench) throw UsageError("bench needs a workload: " + all_names<Workload>());
        if (workload_ == "sum" && !bench) throw UsageError("sum has no path to diagnose; give allreduce");
        if (workload_ && !workload_->starts_with("disk"))
            std::erase(*workload_, '_');  // nccl-tests has all_reduce
        request_.workload = parse_name<Workload>(workload_.value_or("allreduce"));
        if (request_.memory.empty() &&
            (library_of(request_.library).runs_on_gpu_streams || request_.workload == Workload::copy))
            request_.memory = {{.on_gpu = true}};
        if (!short_d_ || (!is_point_to_point(request_.workload) && !is_local(request_.workload))) return;
        if (!request_.devices.empty()) throw UsageError("give -d or --device, not both");
        request_.devices = parse_list(*std::exchange(short_d_, std::nullopt));
    }

    void read_type() {
        if (type_ && short_d_) throw UsageError("give -d or --dtype, not both");
        const bool is_moe = request_.workload == Workload::moe;
        const std::string valid = is_moe ? all_names<TokenType>() : all_names<Element>();
        try {
            if (const auto word = type_ ? type_ : short_d_; word && is_moe) {
                request_.token_type = parse_name<TokenType>(word == "bfloat16" ? "bf16" : *word);
            } else if (word) {
                request_.element = parse_name<Element>(*word);
            }
        } catch (const UsageError& error) {
            throw UsageError(
                type_ ? std::string("--dtype: ") + error.what()
                      : fmt::format(
                            "-d: for a collective this is the type, one of {}; name a NIC with --device",
                            valid));
        }
    }

    void read_sizes() {
        if (request_.chunks.size() == 1) request_.chunk = std::exchange(request_.chunks, {})[0];
        const bool bounds = first_size_ || last_size_;
        if (int{!request_.sizes.empty()} + int{all_sizes_} + int{bounds} > 1)
            throw UsageError("give only one of --size, -a, and -b with -e");
        if (size_factor_ && !bounds) throw UsageError("-f needs -b and -e");
        if (all_sizes_)
            request_.sizes = sweep(is_disk(request_.workload)             ? 4_KiB
                                   : is_point_to_point(request_.workload) ? 2_B
                                                                          : 8_B,
                                   8_MiB, 2);
        if (bounds)
            request_.sizes =
                sweep(first_size_.value_or(last_size_.value_or(Bytes{})),
                      last_size_.value_or(first_size_.value_or(Bytes{})), size_factor_.value_or(2));
        if (request_.command == Command::diagnose && request_.sizes.size() > 1)
            throw UsageError("diagnose takes one size; bench takes a sweep");
    }

    CLI::App& app_;
    std::string group_;
    Job job_;
    Request& request_ = job_.request;
    std::optional<std::string> workload_, short_d_, type_;
    Joining joining_;
    std::optional<unsigned> size_factor_;

    std::optional<Bytes> first_size_, last_size_;
    bool all_sizes_ = false;
};

}  // namespace wiregap
