#pragma once

#include "job/control/group.hpp"
#include "job/control/link.hpp"

namespace wiregap {

// What this rank says when the handshake on a link has failed: what differs, and what to do about it.
std::string explain_mismatch(const Membership& self, const Link& link);

}  // namespace wiregap
