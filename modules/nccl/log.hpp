#pragma once

#include <cstdio>
#include <functional>
#include <mutex>
#include <string>

#include "base/descriptor.hpp"

namespace wiregap::nccl {

// NCCL's own account of its path. What the user's NCCL_DEBUG asks for is passed on as it comes.
class Log {
public:
    // The first call must come before NCCL starts.
    static Log& of_process();

    // What is new, up to a limit.
    std::string take();
    // The lines that name the algorithm of this call. Printing them takes too long for one that is timed.
    std::string algorithm_of(const std::function<void()>& call);

private:
    Log();
    void read_on();
    void note(const std::string& line);

    Descriptor in_, out_;  // a pipe
    std::string subsystems_;
    std::FILE* users_ = nullptr;
    bool user_wants_all_ = false;

    std::mutex reading_;
    std::string partial_, kept_, algorithms_;
};

}  // namespace wiregap::nccl
