#pragma once

#include "options/options.hpp"

namespace wiregap {

struct Record;

ExitCode pass_through(std::optional<Gate> gate, const Record& record);

}  // namespace wiregap
