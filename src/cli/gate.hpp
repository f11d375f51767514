#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "base/errors.hpp"

namespace wiregap {

struct Record;

// What --fail-on fails on. `problem` is also a measured loss that nothing explains, and a run that failed.
// `inconclusive` takes in all of those.
enum class Gate { problem, inconclusive };
constexpr auto names_of(Gate /*unused*/) {
    return std::to_array<std::string_view>({"problem", "inconclusive"});
}

ExitCode pass_through(std::optional<Gate> gate, const Record& record);

}  // namespace wiregap
