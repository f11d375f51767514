#pragma once

#include "model/record.hpp"

namespace wiregap {

// A saved record, checked so far that rules and renderers can rely on it as on a new one. Throws a
// UsageError.
Record open_record(std::string_view json);

}  // namespace wiregap
