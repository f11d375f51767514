#include "expect/formulas.hpp"

#include <charconv>

namespace wiregap {
namespace {

constexpr unsigned ethernet = 38;     // header 14, checksum 4, preamble 8, gap 12
constexpr unsigned transport = 16;    // BTH 12, ICRC 4
constexpr unsigned local_route = 10;  // LRH 8, VCRC 2
constexpr unsigned grh = 40;
constexpr unsigned ipv4 = 20;
constexpr unsigned ipv6 = 40;
constexpr unsigned udp = 8;
constexpr unsigned tcp = 32;  // with timestamps, as Linux sends it

unsigned header_bytes(Framing framing) {
    switch (framing) {
        case Framing::none: return 0;
        case Framing::rdma:
        case Framing::infiniband: return local_route + transport;
        case Framing::infiniband_grh: return local_route + grh + transport;
        case Framing::roce_v1: return ethernet + grh + transport;
        case Framing::roce_v2_ipv4: return ethernet + ipv4 + udp + transport;
        case Framing::roce_v2_ipv6: return ethernet + ipv6 + udp + transport;
        case Framing::tcp_ipv4: return ethernet + ipv4 + tcp;
        case Framing::tcp_ipv6: return ethernet + ipv6 + tcp;
    }
    return 0;
}

}  // namespace

std::optional<BitRate> port_data_rate(std::string_view sysfs_rate, bool infiniband) {
    double gigabits = 0;
    std::from_chars(sysfs_rate.data(), sysfs_rate.data() + sysfs_rate.size(), gigabits);
    if (gigabits <= 0) return std::nullopt;
    // The line coding follows from the speed's name only on InfiniBand. Old kernels leave out the word SDR.
    const auto named = [&](std::string_view end) { return infiniband && sysfs_rate.ends_with(end); };
    if (named("SDR)") || named("DDR)") || named("QDR)") || named("X)")) gigabits *= 8.0 / 10;
    if (named("FDR)")) gigabits *= 14.0625 / 14 * 64 / 66;
    return BitRate{gigabits * 1e9};
}

double packet_efficiency(Framing framing, unsigned mtu, std::optional<Bytes> message) {
    const unsigned headers = header_bytes(framing);
    if (headers == 0) return 1;
    // An interface's MTU includes the IP and TCP headers, and a stream packs messages together.
    if (is_tcp(framing)) return real(mtu + ethernet - headers) / (mtu + ethernet);
    const std::uint64_t payload = message.value_or(Bytes{mtu}).count;
    return real(payload) / real(payload + divide_up(payload, mtu) * headers);
}

ByteRate pcie_data_rate(const PcieLink& link) {
    double coding = 128.0 / 130;
    if (link.gigatransfers < 8) coding = 8.0 / 10;
    if (link.gigatransfers >= 64) coding = 242.0 / 256;
    return in_bytes({link.gigatransfers * 1e9 * link.width * coding});
}

ByteRate pcie_payload_rate(const PcieLink& link) {
    // Only root can read MaxPayload, so assume the best that NICs use: 512 bytes with 20 of overhead.
    return pcie_data_rate(link) * (512.0 / 532);
}

}  // namespace wiregap
