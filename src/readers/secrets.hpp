#pragma once

// A pasted log may hold passwords and tokens anywhere, and a record is passed on to others. So a record keeps
// only the text that is known to be a setting, a name or a library's message.

#include <string_view>

#include "model/record.hpp"

namespace wiregap {

constexpr const char* withheld = "(withheld)";

// Of the word after "NAME=", the part that is this variable's: "INFO" of "INFO,TOKEN=abc".
std::string_view own_value(std::string_view word);

// Takes all other text out of a record, which may be one that an earlier version saved. In its place stands
// "(withheld)". A record that has none is left as it is.
void withhold_secrets(Record& record);

}  // namespace wiregap
