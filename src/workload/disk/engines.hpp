#pragma once

#include "backend/contract.hpp"

namespace wiregap {

// The back end that has the engine, if it is not built in.
constexpr const char* module_of(Engine engine) {
    return is_cufile(engine) ? "cufile" : engine >= Engine::nixl ? "nixl" : nullptr;
}

// The plan's engine. One that cannot reach GPU memory gets pinned host memory, and a copy.
std::unique_ptr<DiskQueue> open_engine(const Backend& backend, const DiskSpec& spec);

// Throws a RunError that says why there is none.
void try_uring();

// Before cuFile starts, under wiregap's own engines or NIXL's. What the user has set stands.
void set_cufile_defaults();

}  // namespace wiregap
