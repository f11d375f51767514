#include "cli/parser/other_tools.hpp"

#include <fmt/core.h>

#include "backend/module.hpp"
#include "backend/transports.hpp"
#include "base/strings.hpp"
#include "options/values.hpp"

namespace wiregap {
namespace {

struct ForeignFlags {
    std::string_view flags, instead;  // the flags with spaces between
};

constexpr auto perftest_flags = std::to_array<ForeignFlags>({
    {"-m", "--mtu"},
    {"-p --port", "--rendezvous HOST:PORT"},
    {"--tx-depth", "--depth"},
    {"--qp", "--qps"},
    {"-u", "--qp-timeout"},
    {"-S", "--sl"},
    {"-T --tos", "--tclass"},
    {"-I --inline_size", "--inline"},
    {"-l --post_list -Q --cq-mod", "--batch"},
    {"--events", "--completion event"},
    {"-A --atomic_type", "the workload fetch-add or compare-swap"},
    {"-O --dualport", "--rails 2"},
    {"-z --comm_rdma_cm", "-R"},
    {"--pkey_index", "--pkey, with the key itself"},
    {"--run_infinitely", "--interval 1s, with a long --duration"},
    {"--reversed", "--pairs 1:0"},
    {"--report-both", "--bidirectional, which prints each direction"},
    {"--use_hugepages", "--huge-pages on"},
    {"--disable_pcie_relaxed", "--relaxed-ordering off"},
    {"--use_cuda_dmabuf", "--gpu-path dma-buf"},
    {"--use_cuda_bus_id", "--use_cuda, with the GPU's number"},
    {"--out_json --out_json_file --output -H --report-histogram -U --report-unsorted -W --report-counters "
     "--cpu_util",
     "--json FILE"},
    {"--limit_bw -y --limit_msgrate", "--fail-on problem, or wiregap compare"},
    {"--perform_warm_up --margin", "--warmup"},
    {"--pin_cores --numa_node --disable_numa", "--pin"},
    {"-N --noPeak --outs --rx-depth --force-link --ipv6 --flow_label --retry_count --data_validation "
     "--mr_per_qp",
     ""},
});

constexpr auto nccl_tests_flags = std::to_array<ForeignFlags>({
    {"--nthreads", "-g, since each rank is a process"},
    {"-i --stepbytes", "-f, which multiplies"},
    {"--warmup_iters", "--warmup"},
    {"-N --run_cycles", "--repeats"},
    {"-T", "--timeout"},
    {"-J --output_file -S --report_timestamps -I --per_iter_timing", "--json FILE"},
    {"-m --agg_iters -p --parallel_init -z --blocking -y --stream_null -G --cudagraph -C --report_cputime "
     "--average --local_register -M -u --unalign",
     ""},
});

bool has_gpus() try { return !load_cuda().list_gpus().empty(); } catch (const RunError&) {
    return false;
}

void adopt_perftest_flags(Arguments& given) {
    if (given.gpus_a_process)
        throw UsageError(
            "-g is for collectives; wiregap has no multicast, and perftest's GPU is --use_cuda N");
    if (given.short_c && lower_case(*given.short_c) != "rc")
        throw UsageError(fmt::format(
            "-c {}: verbs runs on reliable connections, so give RC; for SRD give --transport libfabric",
            *given.short_c));
    if (given.cuda_device) {
        if (!given.memory.empty()) throw UsageError("give --use_cuda or --memory, not both");
        given.memory = {{true, given.cuda_device}};
    }
    if (given.ib_port > 1U && given.devices.empty())
        throw UsageError("-i needs the device whose port it is; give -d too");
    for (std::string& device : given.devices)
        if (given.ib_port && !contains(device, ":")) device += fmt::format(":{}", *given.ib_port);
}

void adopt_nccl_tests_flags(Arguments& given, bool is_under_a_launcher) {
    if (given.ib_port) throw UsageError(equivalent_of("-i", given.workload).value());
    if (given.cuda_device || given.ignores_cpu_frequency)
        throw UsageError(
            "--use_cuda and -F apply only to write, read, send and pingpong; for GPUs give --memory cuda");
    try {
        parse_count(given.short_c.value_or("1"), 0, 1U << 30U);
    } catch (const UsageError& error) {
        throw UsageError(std::string("-c: ") + error.what());
    }
    if (!given.gpus_a_process) return;
    if (!is_collective(given.workload)) throw UsageError("-g is for collectives; give --ranks");
    if (!given.library && given.memory.empty() && !given.transport && given.workload != Workload::moe &&
        has_gpus())
        given.library = "nccl";
    // The ranks that this process starts get its command line too.
    if (given.listener || given.own_mpirun) return;
    if (given.rank || (is_under_a_launcher && !given.local_ranks)) {
        if (given.gpus_a_process > 1U)
            throw UsageError(fmt::format(
                "-g {0}: each rank is a process with one GPU, so start {0} times as many, with -g 1",
                *given.gpus_a_process));
        return;
    }
    given.local_ranks = given.local_ranks.value_or(1) * *given.gpus_a_process;
    if (given.local_ranks > most_local_ranks)
        throw UsageError(fmt::format("-g: a host may have {} ranks", most_local_ranks));
}

}  // namespace

void adopt_flags_of_other_tools(Arguments& given, bool is_under_a_launcher) {
    is_point_to_point(given.workload) ? adopt_perftest_flags(given)
                                      : adopt_nccl_tests_flags(given, is_under_a_launcher);
}

std::string hint_for(std::string_view error) {
    constexpr auto hints = std::to_array<ForeignFlags>({
        {"--minbytes", "perftest's -b is --bidirectional here"},
        {"--maxbytes", "perftest's -e is --completion event here"},
        {"--op:", "leave out perftest's -o, since wiregap takes the most that the devices allow"},
        {"--ib-port", "nccl-tests' -i is -f here, which multiplies"},
    });
    for (const auto& [option, hint] : hints)
        if (error.starts_with(option)) return std::string(hint);
    return "";
}

void refuse_flags_of_two_meanings(std::span<const std::string> arguments, const Arguments& given) {
    for (const std::string& word : arguments) {
        if (word.starts_with("-w") && given.format == TableFormat::perftest)
            throw UsageError(
                "perftest's -w is a floor, which is --fail-on problem here; for a warm-up give --warmup");
        if (word.starts_with("-t") && (given.format == TableFormat::nccl_tests || given.gpus_a_process))
            throw UsageError(
                "leave out nccl-tests' -t, and give all of a host's GPUs to -g; for chunks in flight give "
                "--depth");
    }
}

std::optional<std::string> equivalent_of(std::string_view flag, Workload workload) {
    const bool is_perftest = is_point_to_point(workload);
    const char* tool = is_perftest ? "perftest's" : "nccl-tests'";
    flag = flag.substr(0, flag.starts_with("--") ? flag.find('=') : 2);
    for (const auto& [flags, instead] :
         is_perftest ? std::span<const ForeignFlags>(perftest_flags) : nccl_tests_flags)
        if (contains(fmt::format(" {} ", flags), fmt::format(" {} ", flag)))
            return instead.empty() ? fmt::format("leave out {} {}: wiregap has no such choice", tool, flag)
                                   : fmt::format("{} {} is {} here", tool, flag, instead);
    return std::nullopt;
}

}  // namespace wiregap
