#pragma once

namespace wiregap {

// While this environment variable names an interface, a socket that is bound to the wildcard address gets
// that interface's address instead. wiregap sets it for Open MPI, and modules/bind reads it.
inline constexpr const char* listen_interface_variable = "WIREGAP_LISTEN_INTERFACE";

}  // namespace wiregap
