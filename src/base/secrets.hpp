#pragma once

#include <sys/random.h>

#include "base/errors.hpp"

namespace wiregap {

// A value that nobody can guess, from the kernel. It may have up to 256 bytes.
template <class T>
T random_secret() {
    T value{};
    or_throw(getrandom(&value, sizeof value, 0), "getrandom");
    return value;
}

}  // namespace wiregap
