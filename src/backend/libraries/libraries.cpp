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

const Library& library_of(const std::optional<std::string>& name) {
    static constexpr Library native{"native", "wiregap"};
    for (const Library* library : libraries())
        if (library->name == name) return *library;
    return native;
}

const Backend& load_any(const std::string& name) {
    if (const auto load = library_of(name).load) return load();
    if (name == "cuda") return load_cuda();
    if (name == "cufile") return load_cufile();
    return find_transport(name).load();
}

void refuse_options(const Terms& given, std::initializer_list<const char*> options, std::string_view why) {
    for (const char* option : options)
        if (given.contains(option))
            throw UsageError(
                fmt::format("{} does not apply to --library {}: {}", option, given.at("--library"), why));
}

}  // namespace wiregap
