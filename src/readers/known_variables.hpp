#pragma once

#include <string_view>

namespace wiregap {

// Whether the environment variable is known to be a setting of a library. Any other may hold a secret.
bool is_known_setting(std::string_view variable);

}  // namespace wiregap
