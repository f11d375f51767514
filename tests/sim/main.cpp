// wiregap-sim: wiregap's own probe, planner and rules, on ranks that are simulated.
#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "analysis/analyse.hpp"
#include "cli/coordinate.hpp"
#include "cli/gate.hpp"
#include "cli/parser/command_line.hpp"
#include "options/table.hpp"
#include "render/terminal.hpp"
#include "sim/ranks.hpp"

namespace wiregap::sim {
namespace {

void list_machines() {
    std::vector<std::string> machines;
    for (const Design& design : designs()) {
        std::vector<std::string> own;
        for (const Fault& fault : faults())
            if (fault.applies_to(design) && fault.least_nodes <= design.most_nodes)
                own.push_back(
                    fmt::format(R"({{"name": "{}", "cause": "{}", "least_nodes": {}, "has_a_host": {}}})",
                                fault.name, fault.cause, fault.least_nodes, fault.has_a_host));
        machines.push_back(fmt::format(R"({{"name": "{}", "most_nodes": {}, "gpus": {}, "faults": [{}]}})",
                                       design.name, design.most_nodes, design.node.gpus.size(),
                                       fmt::join(own, ", ")));
    }
    fmt::print("{{\"machines\": [{}]}}\n", fmt::join(machines, ",\n"));
}

void strike(World& world, const std::string& given) {
    const std::size_t at = given.find('@');
    const std::string name = given.substr(0, at);
    const auto fault = std::ranges::find(faults(), name, &Fault::name);
    if (fault == faults().end() || !fault->applies_to(world.design))
        throw UsageError(fmt::format("{} has no fault '{}'; see --list", world.design.name, name));
    if (world.nodes.size() < fault->least_nodes)
        throw UsageError(fmt::format("{} needs {} nodes", name, fault->least_nodes));
    if (at == std::string::npos) return fault->strike(world, world.one_of(world.nodes));
    for (std::size_t node = 0; node < world.nodes.size(); ++node)
        if (const std::string place = given.substr(at + 1);
            place == std::to_string(node) || place == fmt::format("node{}", node))
            return fault->strike(world, world.nodes[node]);
    throw UsageError(fmt::format("{} names a node that the job lacks", given));
}

ExitCode show_topology(World& world, const Inspection& inspection) {
    const Request none;
    OutputFiles files = check_outputs(inspection.outputs, {});
    Record record;
    record.cluster.hosts = {Ranks(world, none).host(0, rdma_transport)};
    add_findings(record);
    deliver(files, record, render_topology);
    return pass_through(inspection.gate, record);
}

ExitCode run_job(World& world, const Job& job) {
    Ranks ranks(world, job.request);
    check_outputs(job.outputs, {});
    Record record;
    record.request = terms_of(job.request);
    Output output(job.outputs, job.request.command, record);
    const Now now = [&] { return ranks.now(); };
    const Clock::time_point began = now();
    const Ask ask = [&](const OrderFor& order_for) {
        Orders orders;
        orders.reserve(ranks.count());
        for (unsigned rank = 0; rank < ranks.count(); ++rank) orders.emplace_back(rank, order_for(rank));
        return ranks.ask(std::move(orders));
    };
    try {
        if (job.request.command == Command::scan) {
            const ScanRanks scanned{ranks.count(),
                                    [&](Orders orders) { return ranks.ask(std::move(orders)); },
                                    [] { return std::map<unsigned, std::string>(); }, now};
            coordinate_scan(job.request, scanned, record, output);
        } else {
            coordinate(job, ask, now, record, output);
        }
    } catch (const RunError& error) {
        complain(error.what());
        output.abandon(error.what());
        std::_Exit(static_cast<int>(ExitCode::run_failed));
    }
    output.finish(record);
    fmt::print(stderr, "wiregap-sim: {:.1f} s passed, and {:.1f} s more in starting NCCL\n",
               (Seconds(now() - began) - ranks.starting()).count(), ranks.starting().count());
    return pass_through(job.gate, record);
}

ExitCode simulate(World& world, std::vector<std::string> line) {
    line.insert(line.begin(), "wiregap");
    if (line.at(1) != "topo")
        line.insert(line.end(),
                    {"--ranks", std::to_string(world.nodes.size() * world.design.ranks_a_node())});
    const Invocation command = parse_options(line, [](const auto& /*name*/) { return std::nullopt; });
    if (const auto* job = std::get_if<Job>(&command)) return run_job(world, *job);
    if (line[1] != "topo") throw UsageError("give a diagnose, bench, scan or topo line after --");
    return show_topology(world, std::get<Inspection>(command));
}

}  // namespace
}  // namespace wiregap::sim

int main(int argc, char** argv) try {
    using namespace wiregap::sim;
    std::string machine;
    unsigned nodes = 1;
    std::uint64_t seed = 1;
    std::optional<double> busbw;
    std::vector<std::string> struck, line;
    CLI::App app("Runs a wiregap command, which follows --, on a simulated machine.");
    app.add_flag_callback(
        "--list",
        [] {
            list_machines();
            throw CLI::Success();
        },
        "List the machines and their faults, as JSON");
    app.add_option("machine", machine)->required();
    app.add_option("command", line)->required();
    app.add_option("--nodes", nodes, "How many nodes the job has");
    app.add_option("--fault", struck, "NAME or NAME@NODE")->allow_extra_args(false);
    app.add_option("--seed", seed, "Draws the noise, the hashes and the faulty part");
    app.add_option("--busbw", busbw, "Holds NCCL on the whole job to this many GB/s");
    CLI11_PARSE(app, argc, argv);

    const auto design = std::ranges::find(designs(), machine, &Design::name);
    if (design == designs().end())
        throw wiregap::UsageError(fmt::format("there is no machine '{}'; see --list", machine));
    if (nodes < 1 || nodes > design->most_nodes)
        throw wiregap::UsageError(fmt::format("{} has 1 to {} nodes", machine, design->most_nodes));
    World world{
        .design = *design, .nodes = std::vector(nodes, design->node), .seed = seed, .pinned_bus = busbw};
    for (const std::string& fault : struck) strike(world, fault);
    return static_cast<int>(simulate(world, line));
} catch (const std::exception& error) {
    wiregap::complain(error.what());
    return static_cast<int>(wiregap::ExitCode::bad_usage);
}
