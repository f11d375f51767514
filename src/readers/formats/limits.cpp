// What ulimit and df say of locked and shared memory.

#include "readers/formats.hpp"

namespace wiregap::formats {

void read_limits(Scanner& scan, Paste& paste) {
    scan.on(R"((?:ulimit -l|max locked memory \(kbytes, -l\)) (\d+|unlimited)\b)", [&](const Match& m) {
        paste.recognise("ulimit");
        paste.host().system.memlock = m[1] == "unlimited" ? unlimited : bytes_of(m.number(1) * 1024);
    });
    scan.on(R"((?:shm|tmpfs) ([\d.]+)([KMGT]?) \S+ \S+ \d+% /dev/shm\b)", [&](const Match& m) {
        paste.recognise("df");
        paste.host().system.shared_memory = bytes_of(m.number(1) * scale_of(m.has(2) ? m[2] : "K", 1024));
    });
}

}  // namespace wiregap::formats
