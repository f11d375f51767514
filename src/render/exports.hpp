#pragma once

#include <span>
#include <string>

#include "model/record.hpp"

namespace wiregap {

// One table, in base units: of comparisons, a scan's tests, measurements, or else ports. Throws a
// UsageError if the records differ in that.
std::string render_csv(std::span<const Record> records);

// The page without its drawings, in GitHub's flavour.
std::string render_markdown(std::span<const Record> records);

// The table of perftest or nccl-tests, for a finished `bench` that was given --format.
bool has_another_tools_format(const Record& record);
std::string render_as_another_tool(const Record& record);

}  // namespace wiregap
