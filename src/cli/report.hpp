#pragma once

#include "options/options.hpp"

namespace wiregap {

ExitCode report_files(const Reporting& reporting);

}  // namespace wiregap
