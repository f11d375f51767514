#pragma once

namespace wiregap {

// Before cuFile starts, under wiregap's own engines or NIXL's. What the user has set stands.
void set_cufile_defaults();

}  // namespace wiregap
