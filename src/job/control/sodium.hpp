#pragma once

#include <sodium.h>

#include <string>
#include <string_view>

#include "base/errors.hpp"

namespace wiregap {

// Call it before any other function of libsodium. Later calls do nothing.
inline void start_sodium() {
    if (sodium_init() < 0) throw RunError("libsodium cannot start");
}

inline const unsigned char* octets(std::string_view bytes) {
    return reinterpret_cast<const unsigned char*>(bytes.data());
}

inline unsigned char* writable_octets(std::string& bytes) {
    return reinterpret_cast<unsigned char*>(bytes.data());
}

}  // namespace wiregap
