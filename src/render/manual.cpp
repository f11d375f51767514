#include <fmt/core.h>

#include "diagnosis/rules/rule.hpp"
#include "render/terminal.hpp"

namespace wiregap {

std::string render_rules(Style style) {
    std::vector<std::vector<std::string>> rows{{"rule", "layer", "finds"}};
    for (const Rule* rule : all_rules())
        rows.push_back({std::string(rule->id), std::string(name(rule->layer)), std::string(rule->title)});
    return columns(rows, style) + "\nwiregap rules ID prints a rule's page.\n";
}

std::string render_rule(const Rule& rule, Style style) {
    const char* reads = rule.of_a_run == nullptr    ? "explain and topo"
                        : rule.of_a_text == nullptr ? "bench and diagnose"
                                                    : "bench, diagnose, explain and topo";
    return style.bold(fmt::format("{} ({})", rule.id, name(rule.layer))) +
           fmt::format("\n{}\n\n", rule.title) + paragraph("Signal:", std::string(rule.signal), style) +
           paragraph("Quiet:", std::string(rule.quiet), style) +
           paragraph("Fix:", std::string(rule.fix), style) + paragraph("Used by:", reads, style);
}

}  // namespace wiregap
