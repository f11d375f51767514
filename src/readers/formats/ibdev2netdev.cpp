// ibdev2netdev. Up or Down is the interface's state: an InfiniBand port works with its interface down, and
// only -v gives the port's own.

#include "readers/formats.hpp"

namespace wiregap::formats {

void read_ibdev2netdev(Scanner& scan, Paste& paste) {
    const auto add = [&](std::string_view name, unsigned number, std::string_view interface,
                         bool is_up) -> Port& {
        paste.recognise("ibdev2netdev");
        scan.enter("");
        paste.nic(std::string(name));
        Port& port = paste.port(number);
        port.interface = interface;
        const bool is_ipoib = interface.starts_with("ib");
        if (port.framing == Framing::rdma)
            port.framing = is_ipoib ? Framing::infiniband : Framing::roce_v2_ipv4;
        if (!port.state_known && (is_up || !is_ipoib)) {
            port.active = is_up;
            port.state_known = true;
        }
        return port;
    };
    scan.on(R"(port (\d+) ==> ([\w.-]+) \((Up|Down)\))", [add](const Match& m) {
        const std::string_view name = m.word_before(1);
        if (!name.empty() && std::isalpha(name[0]) != 0) add(name, m.count(1), m[2], m[3] == "Up");
    });
    scan.on_address(
        R"(([\da-f:.]+) ([\w.-]+) \(\w+ - [^=]{1,300}? port (\d+) \((\w+) ?\) ==> ([\w.-]+) \((Up|Down)\))",
        [&, add](const Match& m) {
            Port& port = add(m[2], m.count(3), m[5], m[6] == "Up");
            port.active = m[4] == "ACTIVE";
            port.state_known = true;
            paste.nic().address = full_address(m[1]);
        });
}

}  // namespace wiregap::formats
