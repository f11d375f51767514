#pragma once

#include <exception>
#include <new>

namespace wiregap {

// What the user is told of an exception. It allocates nothing, since memory may have run out.
inline const char* error_text(const std::exception& error) {
    if (dynamic_cast<const std::bad_alloc*>(&error) == nullptr) return error.what();
    return "ran out of memory; free some, raise the limit (ulimit -v, or the job's), or ask for less: a "
           "smaller "
           "--size, fewer ranks or a shorter input";
}

}  // namespace wiregap
