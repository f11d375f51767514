#pragma once

#include <functional>

#include "model/memory.hpp"

namespace wiregap::cufile {

// The path that a request to GPU memory takes. cuFile falls back silently, so this may issue one to see.
DataPath path_of(const std::function<void()>& request);

}  // namespace wiregap::cufile
