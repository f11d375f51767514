#pragma once

#include <span>
#include <string_view>

#include "model/cluster.hpp"
#include "model/request.hpp"

namespace wiregap {

extern const Library gloo_library, mpi_library, nccl_library;

std::span<const Library* const> libraries();
const Library& find_library(std::string_view name);  // throws a UsageError for an unknown name
// Of a transport, a library, cuda or cufile.
const Backend& load_any(const std::string& name);

// Throws a UsageError if one of these options was given.
void refuse_options(const Terms& given, std::initializer_list<const char*> options, std::string_view why);

// Set in each process that a rank starts for a library, after its first.
constexpr const char* restart_variable = "WIREGAP_RESTARTED";

}  // namespace wiregap
