#pragma once

#include <cstdlib>
#include <optional>
#include <string>

namespace wiregap {

// NOLINTBEGIN(concurrency-mt-unsafe): only the main thread sets any, before the library that reads it starts

// Nothing if it is unset or empty.
inline std::optional<std::string> from_environment(const std::string& name) {
    const char* value = std::getenv(name.c_str());
    return value != nullptr && *value != '\0' ? std::optional(value) : std::nullopt;
}

inline void set_environment(const std::string& name, const std::string& value) {
    setenv(name.c_str(), value.c_str(), 1);
}

inline void unset_environment(const std::string& name) { unsetenv(name.c_str()); }

// NOLINTEND(concurrency-mt-unsafe)

}  // namespace wiregap
