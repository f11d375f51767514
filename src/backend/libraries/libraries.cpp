#include "backend/libraries/libraries.hpp"

#include <fmt/core.h>

#include "backend/module.hpp"
#include "backend/transports.hpp"

namespace wiregap {

std::span<const Library* const> libraries() {
    static constexpr std::array table{&gloo_library, &mpi_library, &nccl_library};
    return table;
}

const Library& find_library(std::string_view name) {
    std::string valid = "native";
    for (const Library* library : libraries()) {
        if (library->name == name) return *library;
        valid.append(", ").append(library->name);
    }
    throw UsageError(fmt::format("'{}' is not one of {}", name, valid));
}

const Backend& load_any(const std::string& name) {
    for (const Library* library : libraries())
        if (library->name == name) return library->load();
    if (name == "cuda") return load_cuda();
    if (name == "cufile") return load_cufile();
    return find_transport(name).load();
}

void refuse_options(const Request& request, std::initializer_list<const char*> options,
                    std::string_view why) {
    const Terms terms = terms_of(request);
    for (const char* option : options)
        if (terms.contains(option))
            throw UsageError(
                fmt::format("{} does not apply to --library {}: {}", option, terms.at("--library"), why));
}

}  // namespace wiregap
