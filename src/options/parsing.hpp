#pragma once

// What the commands' options have in common.

#include <fmt/format.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "options/options.hpp"
#include "options/values.hpp"

namespace wiregap {

using Word = const std::string&;

template <class T = unsigned>
auto count(std::uint64_t least, std::uint64_t most) {
    return [=](Word word) { return static_cast<T>(parse_count(word, least, most)); };
}

auto store_in(auto& target, auto parse, Word names) {
    return [&target, parse, option = names.substr(names.rfind(',') + 1)](Word word) {
        try {
            target = parse(word);
        } catch (const UsageError& error) {
            throw UsageError(option + ": " + error.what());
        }
    };
}

CLI::Option* add_value(CLI::App* app, Word name, Word form, Word help, auto& target, auto parse) {
    return app->add_option_function<std::string>(name, store_in(target, parse, name), help)->type_name(form);
}

inline void add_gate(CLI::App* app, std::optional<Gate>& gate, Word group = "Options") {
    const bool has_verdict = app->get_name() != "bench" && app->get_name() != "topo";
    const auto parse = [has_verdict](Word word) {
        if (!has_verdict && word != "problem")
            throw UsageError(
                fmt::format("'{}' is not valid; with no verdict, the only choice is problem", word));
        return parse_name<Gate>(word);
    };
    add_value(app, "--fail-on", has_verdict ? "problem|inconclusive" : "problem",
              std::string("Exit with 1 on a problem or a loss of over 10%") +
                  (has_verdict ? ", or also unless the verdict is healthy" : ""),
              gate, parse)
        ->group(group);
}

inline void add_outputs(CLI::App* app, Outputs& outputs, Word group = "Options") {
    const auto add = [&](Word name, Word help, std::optional<std::string>& path) {
        add_value(app, name, "FILE", help, path, [](Word word) {
            if (word.starts_with("--")) throw UsageError(fmt::format("give it a file name before {}", word));
            return word;
        })->group(group);
    };
    add("--json", "Write the record; - replaces the text on stdout, as for the next three", outputs.json);
    add("--html", "Write a report: one page that needs no network", outputs.html);
    add("--csv", "Write the figures for a spreadsheet", outputs.csv);
    add("--markdown", "Write the result for a bug report", outputs.markdown);
    app->add_flag("--anonymize", outputs.anonymize,
                  "Replace host and user names, addresses, GUIDs and paths in every output")
        ->group(group);
}

}  // namespace wiregap
