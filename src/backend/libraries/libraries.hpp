#pragma once

#include <span>
#include <string_view>

#include "model/cluster.hpp"
#include "model/request.hpp"

namespace wiregap {

struct Backend;

// What is known of a library of collectives without loading it.
struct Library {
    std::string_view name;
    std::string_view title;
    // Throws a RunError that says what is missing.
    const Backend& (*load)();
    // Throws a UsageError for what it cannot do. The transport is empty while none has been chosen.
    void (*check)(const Request&, std::string_view transport);
    // The request with the settings that the library really uses, in the options that make wiregap use them.
    Request (*as_used)(Request, const Cluster&, Bytes size);
    // The largest --size that it takes on these ports.
    Bytes (*largest)(const Plan&);
    std::string_view advice;  // for when it is slower than wiregap at those settings
};

extern const Library gloo_library, mpi_library, nccl_library;

std::span<const Library* const> libraries();
const Library& find_library(std::string_view name);
// Of a transport, a library, cuda or cufile.
const Backend& load_any(const std::string& name);

// Throws a UsageError if the request has one of these options.
void refuse_options(const Request& request, std::initializer_list<const char*> options, std::string_view why);

}  // namespace wiregap
