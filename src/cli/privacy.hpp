#pragma once

// --anonymize. Until it is switched on, these change nothing. Any thread may call them.

#include <string>

#include "model/record.hpp"

namespace wiregap {

void start_anonymizing();

// For names that a message or a result may hold though its own record does not.
void hide_host(const std::string& name);
void hide_path(const std::string& path);
void hide_names_of(const Record& record);

std::string for_others(const std::string& message);
Record for_others(Record record);

}  // namespace wiregap
