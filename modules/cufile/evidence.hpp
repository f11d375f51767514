#pragma once

#include <functional>

#include "model/memory.hpp"

namespace wiregap::cufile {

// The way that a request to GPU memory takes. cuFile falls back without a word, so this may make one.
DataPath path_of(const std::function<void()>& request);

}  // namespace wiregap::cufile
