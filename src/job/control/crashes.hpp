#pragma once

#include "job/control/group.hpp"

namespace wiregap {

// While it lives, a library that aborts, crashes or throws on a thread of its own fails the job like any
// other error: with the reason, and the record saved.
class CrashNet {
public:
    CrashNet(unsigned rank, Group& group, Heartbeat& heartbeat);
    CrashNet(const CrashNet&) = delete;
    CrashNet& operator=(const CrashNet&) = delete;
    ~CrashNet();
};

}  // namespace wiregap
