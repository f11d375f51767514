#pragma once

#include <cstddef>

namespace wiregap {

// result[i] = a[i] + b[i], with the widest vectors that this CPU has. `result` may be `a`.
void add_floats(float* result, const float* a, const float* b, std::size_t count);

}  // namespace wiregap
