#pragma once

#include <string>

#include "render/terminal.hpp"

namespace wiregap {

// Each transport with its ports, or with the reason that it cannot run here.
std::string list_backends(Style style);

}  // namespace wiregap
