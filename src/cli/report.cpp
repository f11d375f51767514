#include <fmt/core.h>

#include <filesystem>

#include "cli/commands.hpp"
#include "cli/input.hpp"
#include "cli/output.hpp"
#include "cli/privacy.hpp"
#include "readers/saved.hpp"
#include "readers/tidy.hpp"

namespace wiregap {
namespace {

constexpr const char* shared_page = "report.html";

std::string default_page(const std::vector<std::string>& files) {
    std::error_code error;
    const bool has_a_name = files.size() == 1 && !files[0].starts_with("/dev/") &&
                            std::filesystem::is_regular_file(files[0], error);
    return has_a_name ? std::filesystem::path(files[0]).replace_extension(".html").string() : shared_page;
}

Record open_saved(Input input) try {
    const std::string text = decode(std::move(input.bytes));
    if (const std::size_t first = text.find_first_not_of(" \t\r\n");
        first == std::string::npos || text[first] != '{')
        throw UsageError(
            "it is not a record, as --json saves; for other tools' output, run wiregap explain with --html");
    return open_record(text);
} catch (const UsageError& error) {
    throw UsageError(fmt::format("{}: {}", input.name, error.what()));
}

}  // namespace

ExitCode report_files(const Reporting& reporting) {
    Outputs outputs = reporting.outputs;
    const bool names_none = !outputs.json && !outputs.html && !outputs.csv && !outputs.markdown;
    if (names_none) outputs.html = default_page(reporting.files);
    if (outputs.json && reporting.files.size() > 1)
        throw UsageError(fmt::format("--json writes one record, and {} were given", reporting.files.size()));
    OutputFiles files = check_outputs(outputs, reporting.files);

    std::vector<Record> records;
    for (Input& input : read_files(reporting.files))
        hide_names_of(records.emplace_back(open_saved(std::move(input))));
    for (Record& record : records) record = for_others(std::move(record));
    files.write(records);
    if (names_none) {
        const std::string& page = outputs.html.value();
        const bool is_withheld = outputs.anonymize && page != shared_page;
        print("Wrote " + (is_withheld ? "the page beside the record" : printable(page)) + '\n');
    }
    return ExitCode::ran;
}

}  // namespace wiregap
