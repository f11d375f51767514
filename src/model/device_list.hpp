#pragma once

#include <string_view>

#include "model/cluster.hpp"

namespace wiregap {

// Whether a list of devices, as the libraries' variables write one, selects the port. Its entries are names
// ("eth0"), ports ("mlx5_0:1"), UCX's ranges ("mlx5_[0-3]:1") or Open MPI's subnets ("10.1.0.0/16"). A "^" at
// its start inverts it. With `by_prefix`, as for NCCL, a name is only a prefix unless the list begins with
// "=" or "^=".
bool selects(std::string_view list, PortRef ref, bool by_prefix);

}  // namespace wiregap
