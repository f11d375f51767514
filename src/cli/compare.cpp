#include "compare/compare.hpp"

#include "cli/commands.hpp"
#include "cli/input.hpp"
#include "cli/output.hpp"
#include "cli/privacy.hpp"
#include "render/comparison.hpp"

namespace wiregap {

// Files are often named after hosts that their texts do not name.
static NamedRecord read_side(const std::string& path, const std::optional<std::string>& stand_in) {
    std::vector<Input> inputs = read_files({path});
    NamedRecord side{stand_in.value_or(inputs[0].name), read_inputs(std::move(inputs))};
    hide_names_of(side.record);
    return side;
}

ExitCode compare_files(const Compare& sides) {
    if (sides.old_file == "-" && sides.new_file == "-")
        throw UsageError("only one side can come from standard input");
    OutputFiles files = check_outputs(sides.outputs, {sides.old_file, sides.new_file});
    const auto stand_in = [&](const char* name) {
        return sides.outputs.anonymize ? std::optional<std::string>(name) : std::nullopt;
    };
    const NamedRecord before = read_side(sides.old_file, stand_in("the old run"));
    const Record record =
        compare_records(before, read_side(sides.new_file, stand_in("the new run")), sides.tolerance);
    deliver(files, record, render_comparison);
    return record.contrast.value().fails() ? ExitCode::gate_failed : ExitCode::ran;
}

}  // namespace wiregap
