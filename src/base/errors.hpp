#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>

namespace wiregap {

enum class ExitCode { ran = 0, gate_failed = 1, bad_usage = 2, run_failed = 3 };

// What was asked cannot be done as asked. The message says what is valid.
struct UsageError : std::runtime_error {
    using std::runtime_error::runtime_error;
};

// The run cannot go on. The message names the call, the device or the rank.
struct RunError : std::runtime_error {
    using std::runtime_error::runtime_error;
};

[[noreturn]] inline void throw_system_error(std::string_view what, int code) {
    throw RunError(std::string(what) + ": " + std::generic_category().message(code));
}

// For calls that return a negative value and set errno.
template <class T>
T or_throw(T result, std::string_view what) {
    if (result < 0) throw_system_error(what, errno);
    return result;
}

}  // namespace wiregap
