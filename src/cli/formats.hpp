#pragma once

// The formats of --json, --html, --csv and --markdown: how each is written, and how it is recognised again.

#include <span>
#include <string_view>

#include "model/record.hpp"
#include "options/options.hpp"

namespace wiregap {

// What a file holds, from the least worth keeping to the most.
enum class Contents {
    no_result,       // it is missing or empty, or is the output of a run that measured nothing
    partial_result,  // of a run that ended early
    whole_result,
    measured_record,  // a whole result that only another run could make again
    foreign,          // anything but wiregap's output in the format in question
};

struct OutputFormat {
    std::string_view option;
    std::string_view noun;  // "a record"
    std::optional<std::string> Outputs::*path;
    std::string (*render)(std::span<const Record>);
    // Knows the output of every release. The text is not empty.
    Contents (*recognise)(std::string_view text);
};

// The record comes first, since the others can be made from it.
std::span<const OutputFormat> output_formats();

bool has_measurements(const Record& record);
Contents contents_of(const Record& record);

}  // namespace wiregap
