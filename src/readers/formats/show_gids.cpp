// show_gids. A row has an IPv4 address and an interface only where its GID does.

#include "readers/formats.hpp"

namespace wiregap::formats {

void read_show_gids(Scanner& scan, Paste& paste) {
    scan.on(R"(DEV PORT INDEX GID IPv4 VER DEV)", [&](const Match&) {
        paste.recognise("show_gids");
        scan.enter("");
        while (
            const auto m = scan.take(
                R"((?: ([\w.@-]+))?? ([\w.-]+) (\d+) (\d+) ([\da-f]{4}(?::[\da-f]{4}){7})(?: [\d.]+)? (v\d))")) {
            // What stands first is the last row's interface.
            if (m->has(1) && paste.knows_nics()) paste.port().interface = m->text(1);
            paste.nic(m->text(2));
            Port& port = paste.port(m->count(3));
            if ((*m)[6] == "v2") port.framing = Framing::roce_v2_ipv4;
            paste.add_gid({m->count(4), m->text(5), (*m)[6] == "v2"});
        }
        if (const auto last = scan.take(R"( ([\w.@-]+) n_gids_found)"); last && paste.knows_nics())
            paste.port().interface = last->text(1);
    });
}

}  // namespace wiregap::formats
