#pragma once

#include "options/options.hpp"

namespace wiregap {

ExitCode compare_files(const Compare& sides);

}  // namespace wiregap
