#include "probe/ethtool.hpp"

#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cstring>

#include "base/descriptor.hpp"

namespace wiregap {

// Netlink has only the standard groups of counters, and those have no durations of PFC pauses.
Counters ethernet_counters(const std::string& interface) {
    const Descriptor socket(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    const auto ask = [&](void* command) {
        ifreq request{};
        interface.copy(request.ifr_name, IFNAMSIZ - 1);
        request.ifr_data = static_cast<char*>(command);
        return ioctl(socket.get(), SIOCETHTOOL, &request) == 0;
    };
    ethtool_drvinfo driver{};
    driver.cmd = ETHTOOL_GDRVINFO;
    if (!ask(&driver) || driver.n_stats == 0) return {};

    // Older kernels write as many as the driver has by then, whatever room they are told of.
    const std::size_t room = 2UL * driver.n_stats + 4096;
    constexpr std::size_t name_words = ETH_GSTRING_LEN / sizeof(std::uint32_t), head_words = 3;
    std::vector<std::uint32_t> names(head_words + room * name_words);
    names[0] = ETHTOOL_GSTRINGS;
    names[1] = ETH_SS_STATS;
    std::vector<std::uint64_t> values(1 + room);
    const std::uint32_t command = ETHTOOL_GSTATS;
    std::memcpy(values.data(), &command, sizeof command);
    if (!ask(names.data()) || !ask(values.data())) return {};

    Counters counters;
    for (std::size_t i = 0; i < std::min<std::size_t>(names[2], room); ++i) {
        const auto* name = reinterpret_cast<const char*>(&names[head_words + i * name_words]);
        add_ethernet_counter(counters, {name, strnlen(name, ETH_GSTRING_LEN)}, values[1 + i]);
    }
    return counters;
}

// mlx5 has "rx_prio3_pause_duration" for each priority, or "rx_global_pause_duration", in microseconds.
void add_ethernet_counter(Counters& counters, std::string_view name, std::uint64_t value) {
    if (name.ends_with("_pause_duration"))
        counters[name.starts_with("rx_") ? "paused_microseconds" : "pausing_microseconds"] += value;
    if (name == "rx_crc_errors_phy" || name == "rx_symbol_err_phy" || name == "rx_fcs_err_frames")
        counters[std::string(name)] = value;
}

}  // namespace wiregap
