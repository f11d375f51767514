#pragma once

// UCX_TLS lists the transports that UCX may open or, after a "^", those that it may not. UCX's tcp transport
// checks no key, so whoever reaches its socket can read and write the process's memory. An empty list below
// stands for a variable that is not set.

#include <algorithm>
#include <initializer_list>
#include <sstream>

#include "base/strings.hpp"

namespace wiregap::ucx_tls {

inline bool is_allow_list(std::string_view list) {
    return !list.empty() && list != "all" && !list.starts_with('^');
}

// A backslash before a name means that it is no alias.
inline bool has_entry(std::string_view list, std::initializer_list<std::string_view> prefixes) {
    return std::ranges::any_of(names_in(list), [&](std::string_view name) {
        name.remove_prefix(name.starts_with('\\') ? 1 : 0);
        return std::ranges::any_of(prefixes,
                                   [&](std::string_view prefix) { return name.starts_with(prefix); });
    });
}

// Only a list that names tcp asks for it. "all" and "^rc" do not.
inline bool asks_for_tcp(std::string_view list) { return is_allow_list(list) && has_entry(list, {"tcp"}); }

inline bool allows_rdma(std::string_view list) {
    return !is_allow_list(list) || has_entry(list, {"ib", "rc", "ud", "dc", "srd", "gga"});
}

inline bool allows_shared_memory(std::string_view list) {
    return !is_allow_list(list) || has_entry(list, {"sm", "shm", "mm", "posix", "sysv", "xpmem"});
}

// What the list allows, less tcp. If it names nothing else, that is every other transport.
inline std::string without_tcp(const std::string& list) {
    if (list.starts_with('^')) return contains(',' + list.substr(1) + ',', ",tcp,") ? list : list + ",tcp";
    std::string kept;
    std::istringstream entries(is_allow_list(list) ? list : "");
    for (std::string entry; std::getline(entries, entry, ',');)
        if (!has_entry(entry, {"tcp"})) kept += (kept.empty() ? "" : ",") + entry;
    return kept.empty() ? "^tcp" : kept;
}

}  // namespace wiregap::ucx_tls
