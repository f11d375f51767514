#include "options/options.hpp"

#include "options/job_options.hpp"

namespace wiregap {
namespace {

CLI::App* with_outputs(CLI::App* app, Inspection& inspection) {
    add_value(app, "--link-rate", "RATE", "What one link should deliver, as in 100Gb/s", inspection.link_rate,
              parse_rate);
    add_outputs(app, inspection.outputs);
    add_gate(app, inspection.gate);
    return app;
}

CLI::App* add_explain(CLI::App& app, Inspection& inspection) {
    CLI::App* explain = app.add_subcommand("explain", "Diagnose what other tools printed, or a saved record");
    explain->add_option("file", inspection.files, "Text of up to 512 MiB in all; - is standard input")
        ->type_name("");
    add_value(explain, "--nodes", "N", "On how many nodes it ran", inspection.nodes, count(1, most_ranks));
    add_value(explain, "--nics", "N", "How many NICs each node used", inspection.nics, count(1, 128));
    explain->footer(
        "It reads perftest, nccl-tests, NCCL's log and topology XML, all_reduce_bench.py, Gloo's benchmark, "
        "DeepEP,\n"
        "nixlbench, ucx_perftest, OSU, iperf3, gdsio, nvbandwidth, p2pBandwidthLatencyTest, Monarch's RDMA "
        "load test,\n"
        "nvidia-smi topo -m, ibv_devinfo, ibstat, ibstatus, ibdev2netdev, show_gids, lspci -vvv and lstopo's "
        "XML,\n"
        "with their command lines and variables, amid any other text.");
    return with_outputs(explain, inspection);
}

CLI::App* add_topo(CLI::App& app, Inspection& inspection) {
    CLI::App* topo =
        app.add_subcommand("topo", "Show this host's GPUs, NICs and PCIe paths, and what is wrong");
    add_value(topo, "--from", "FILE", "Another host, as saved by lstopo --whole-io FILE.xml",
              inspection.files, [](Word word) { return std::vector{word}; });
    return with_outputs(topo, inspection);
}

CLI::App* add_compare(CLI::App& app, Compare& compare) {
    CLI::App* sub = app.add_subcommand("compare", "Say whether two results differ by more than noise");
    sub->add_option("old", compare.old_file, "A record, or what another tool printed")
        ->required()
        ->type_name("");
    sub->add_option("new", compare.new_file, "The same, to hold against it")->required()->type_name("");
    add_value(sub, "--tolerance", "PERCENT", "Exit with 1 on a loss past this (default 5%)",
              compare.tolerance, parse_share);
    add_outputs(sub, compare.outputs);
    return sub;
}

CLI::App* add_report(CLI::App& app, Reporting& reporting) {
    CLI::App* report = app.add_subcommand("report", "Draw saved records as one page");
    report->add_option("record", reporting.files, "Saved with --json; - is standard input")
        ->required()
        ->type_name("");
    add_outputs(report, reporting.outputs);
    return report;
}

constexpr std::string_view commands =
    "diagnose, bench, scan, explain, compare, report, topo, rules or backends";

}  // namespace

Invocation parse_options(std::span<const std::string> arguments, const Environment& environment) {
    CLI::App app(
        "Measures a path, sets the result beside what the hardware allows, and shows where the rest went.",
        "wiregap");
    app.set_version_flag("--version", "wiregap " WIREGAP_VERSION);
    app.footer(
        "Exit codes: 0 ran, 1 --fail-on or compare found what it looks for, 2 bad usage, 3 the run "
        "failed.");
    app.get_formatter()->column_width(32);
    app.require_subcommand(0, 1);
    JobOptions diagnose(
        *app.add_subcommand("diagnose", "Run a workload, then the experiments that explain its rate")
             ->allow_extras(),
        Command::diagnose);
    JobOptions bench(
        *app.add_subcommand("bench", "Measure only, with the ceiling beside each figure")->allow_extras(),
        Command::bench);
    JobOptions scan(
        *app.add_subcommand("scan",
                            "Measure every pair in a cluster, and name the slow node, NIC or direction")
             ->allow_extras(),
        Command::scan);
    Inspection inspection;
    const CLI::App* explain = add_explain(app, inspection);
    const CLI::App* topo = add_topo(app, inspection);
    Compare compare;
    const CLI::App* comparing = add_compare(app, compare);
    Reporting reporting;
    const CLI::App* report = add_report(app, reporting);
    ShowRules shown;
    CLI::App* rules = app.add_subcommand("rules", "List the rules, or print one rule's page");
    rules->add_option("id", shown.id, "A rule, as a finding names it")->type_name("");
    const CLI::App* backends =
        app.add_subcommand("backends", "Say which back ends work here, and why the others do not");

    if (arguments.size() < 2 ||
        (!arguments[1].starts_with('-') &&
         app.get_subcommands([&](const CLI::App* sub) { return sub->check_name(arguments[1]); }).empty()))
        throw UsageError(fmt::format("give a command first: {}; wiregap --help says more", commands));
    try {
        app.parse(std::vector(arguments.rbegin(), arguments.rend() - 1));
    } catch (const CLI::CallForHelp&) {
        return Message{app.help()};
    } catch (const CLI::CallForVersion& version) {
        return Message{version.what() + std::string("\n")};
    } catch (const CLI::ParseError& error) {
        const bool as_in_perftest = std::string_view(error.what()).starts_with("--minbytes");
        throw UsageError(fmt::format(
            "{}; {}", error.what(),
            as_in_perftest ? "perftest's -b is --bidirectional here" : "--help lists what is valid"));
    }
    inspection.is_topo = topo->parsed();
    if (explain->parsed() || topo->parsed()) return inspection;
    if (comparing->parsed()) return compare;
    if (report->parsed()) return reporting;
    if (rules->parsed()) return shown;
    if (backends->parsed()) return ListBackends{};
    for (JobOptions* job : {&diagnose, &bench, &scan})
        if (job->was_chosen()) return job->finish(environment);

    throw UsageError(fmt::format("give a command: {}", commands));
}

}  // namespace wiregap
