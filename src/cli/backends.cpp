#include "cli/backends.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "probe/probe.hpp"
#include "transport/transports.hpp"

namespace wiregap {
namespace {

std::string describe(PortRef ref) {
    const Port& port = *ref.port;
    std::string rate = port.rate ? text(*port.rate) : "rate unknown";
    if (ref.nic->software) rate = "software";
    const std::string state =
        port.active ? fmt::format("{}, {}, MTU {}, {}", rate, name(port.framing), port.mtu, port.address)
                    : "down";
    return "       " + printable(fmt::format("{:<12} {}", device_name(ref), state)) + '\n';
}

}  // namespace

std::string list_backends(Style style) {
    std::string lines;
    for (const Transport& transport : transports()) {
        lines += style.bold(fmt::format("{:<7}", transport.name));
        try {
            const Backend& backend = transport.load();
            if (transport.is_library) {
                const std::string parts = backend.describe();
                lines += style.good("works") + "\n       " + printable(parts) + '\n';
                continue;
            }
            Host host;
            host.nics = backend.survey({"127.0.0.1", std::nullopt});
            for (Nic& nic : host.nics) Probe().complete(nic);
            const std::vector<PortRef> ports = ports_of(host);
            const bool works = std::ranges::any_of(ports, [](PortRef ref) { return ref.port->active; });
            lines += works ? style.good("works")
                           : style.bad("unavailable") +
                                 ": no port is active; check the cable, and on InfiniBand the subnet manager";
            lines += '\n';
            for (const PortRef ref : ports)
                if (ref.port->framing != Framing::none) lines += describe(ref);
        } catch (const RunError& error) {
            lines += style.bad("unavailable") + ": " + printable(error.what()) + '\n';
        }
    }
    return lines;
}

}  // namespace wiregap
