#include "model/device_list.hpp"

#include <arpa/inet.h>
#include <re2/re2.h>

#include <sstream>

namespace wiregap {
namespace {

bool is_in_subnet(const std::string& address, const std::string& subnet, unsigned prefix_bits) {
    in_addr own{}, network{};
    if (inet_pton(AF_INET, address.c_str(), &own) != 1 || inet_pton(AF_INET, subnet.c_str(), &network) != 1)
        return false;
    return prefix_bits <= 32 && std::uint64_t{ntohl(own.s_addr ^ network.s_addr)} >> (32 - prefix_bits) == 0;
}

bool entry_selects(const std::string& entry, PortRef ref, bool by_prefix) {
    static const RE2 subnet(R"(([\d.]+)/(\d+))");
    static const RE2 range(R"(([^\[]*)\[(\d+)-(\d+)\](.*))");
    std::string before, after;
    unsigned first = 0, last = 0;
    if (RE2::FullMatch(entry, subnet, &before, &first)) return is_in_subnet(ref.port->address, before, first);
    if (RE2::FullMatch(entry, range, &before, &first, &last, &after)) {
        unsigned number = 0;
        return RE2::PartialMatch(port_name(ref), '^' + RE2::QuoteMeta(before) + R"((\d+))", &number) &&
               number >= first && number <= last &&
               entry_selects(before + std::to_string(number) + after, ref, by_prefix);
    }
    const std::string name = entry.substr(0, entry.find(':'));
    if (name.empty() || !(by_prefix ? ref.nic->name.starts_with(name) : ref.nic->name == name)) return false;
    static const RE2 port(R"(^[^:]*:(\d+))");
    return ref.nic->ports.size() == 1 || !RE2::PartialMatch(entry, port, &first) || first == ref.port->number;
}

}  // namespace

bool selects(std::string_view list, PortRef ref, bool by_prefix) {
    const bool excludes = list.starts_with('^');
    list.remove_prefix(excludes ? 1 : 0);
    const bool is_exact = list.starts_with('=');
    list.remove_prefix(is_exact ? 1 : 0);
    std::istringstream entries{std::string(list)};
    for (std::string entry; std::getline(entries, entry, ',');)
        if (entry_selects(entry, ref, by_prefix && !is_exact)) return !excludes;
    return excludes;
}

}  // namespace wiregap
