#include "nccl/log.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>

#include <array>
#include <thread>

#include "backend/libraries/libraries.hpp"
#include "base/environment.hpp"
#include "base/errors.hpp"
#include "base/strings.hpp"
#include "base/units.hpp"

namespace wiregap::nccl {
namespace {

// In the name, NCCL takes %h for the host and %p for the process. Its default, stdout, is for results.
std::FILE* open_users_file() {
    std::string name = from_environment("NCCL_DEBUG_FILE").value_or("");
    std::array<char, 256> host{};
    gethostname(host.data(), host.size() - 1);
    const std::string whole = host.data();
    for (const auto& [mark, value] :
         {std::pair{"%h", whole.substr(0, whole.find('.'))}, {"%p", std::to_string(getpid())}})
        for (std::size_t at = 0; (at = name.find(mark, at)) != std::string::npos; at += value.size())
            name.replace(at, 2, value);
    // A rank starts NCCL once for each experiment, and the first start's log must stay.
    std::FILE* file = std::fopen(name.c_str(), from_environment(restart_variable) ? "ae" : "we");
    return file != nullptr ? file : stderr;
}

// One that begins with a caret lists what to leave out.
std::string with_subsystem(const std::string& list, const char* one) {
    return list.starts_with('^') ? list : list + ',' + one;
}

void select_subsystems(const std::string& list) {
    // This symbol came with NCCL 2.24, and may go again. Without it the algorithm is not known.
    const auto reread = reinterpret_cast<void (*)()>(dlsym(RTLD_DEFAULT, "ncclResetDebugInit"));
    if (reread == nullptr) return;
    set_environment("NCCL_DEBUG_SUBSYS", list);
    reread();
}

}  // namespace

Log& Log::of_process() {
    static Log& log = *new Log;  // NCCL's threads may write until the very end
    return log;
}

Log::Log()
    : subsystems_(with_subsystem(from_environment("NCCL_DEBUG_SUBSYS").value_or("BOOTSTRAP,ENV"), "INIT")) {
    std::array<int, 2> ends{};
    or_throw(pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK), "cannot make a pipe for NCCL's log");
    in_ = Descriptor(ends[0]);
    out_ = Descriptor(ends[1]);
    const std::string level = lower_case(
        from_environment("NCCL_DEBUG").value_or(from_environment("NCCL_DEBUG_FILE") ? "info" : "none"));
    user_wants_all_ = level == "info" || level == "trace" || level == "abort";
    if (user_wants_all_ || level == "warn" || level == "version") users_ = open_users_file();
    if (level != "trace") set_environment("NCCL_DEBUG", "INFO");
    set_environment("NCCL_DEBUG_SUBSYS", subsystems_);
    set_environment("NCCL_DEBUG_FILE", fmt::format("/proc/self/fd/{}", out_.get()));
    std::thread([this] {
        for (pollfd ready{in_.get(), POLLIN, 0};;) {
            poll(&ready, 1, -1);
            const std::scoped_lock lock(reading_);
            read_on();
        }
    }).detach();
}

void Log::read_on() {
    std::array<char, 4096> piece{};
    for (ssize_t size = 0; (size = read(in_.get(), piece.data(), piece.size())) > 0;) {
        partial_.append(piece.data(), static_cast<std::size_t>(size));
        for (std::size_t end = 0; (end = partial_.find('\n')) != std::string::npos;
             partial_.erase(0, end + 1))
            note(partial_.substr(0, end + 1));
    }
}

void Log::note(const std::string& line) {
    if (users_ != nullptr &&
        (user_wants_all_ || contains(line, "NCCL WARN") || contains(line, "NCCL version"))) {
        std::fputs(line.c_str(), users_);
        std::fflush(users_);
    }
    std::string& kept = contains(line, "Bytes -> ") ? algorithms_ : kept_;
    if (kept.size() + line.size() <= (1_MiB).count) kept += line;
}

std::string Log::take() {
    const std::scoped_lock lock(reading_);
    read_on();
    return std::exchange(kept_, {});
}

std::string Log::algorithm_of(const std::function<void()>& call) {
    const auto take_algorithms = [&] {
        const std::scoped_lock lock(reading_);
        read_on();
        return std::exchange(algorithms_, {});
    };
    take_algorithms();  // of other calls, if the user has asked for them
    select_subsystems(with_subsystem(subsystems_, "TUNING"));
    call();
    select_subsystems(subsystems_);
    return take_algorithms();
}

}  // namespace wiregap::nccl
