#pragma once

#include <filesystem>

#include "model/machine.hpp"

namespace wiregap {

System read_system(const std::filesystem::path& root);

}  // namespace wiregap
