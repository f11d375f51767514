#include "verbs/verbs.hpp"

extern "C" [[gnu::visibility("default")]] const wiregap::Backend wiregap_backend = wiregap::verbs::backend;
