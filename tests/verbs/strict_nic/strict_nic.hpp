// An in-process libibverbs for tests, linked instead of the real one. It punishes what hardware
// punishes and Soft-RoCE forgives. Reliable connections only.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <vector>

namespace strict_nic {

struct Gid {
    std::string address;  // IPv6 text, such as "::ffff:192.0.2.1"; empty for a hole in the table
    bool v2 = true;
    unsigned interface = 0;  // its index, in whichever namespace has the address
};

// Has one port, number 1.
struct Device {
    std::string name;
    bool infiniband = true;
    bool active = true;
    bool needs_grh = false;
    unsigned mtu = 4096;
    unsigned max_inline = 48;
    unsigned max_reads = 4;
    unsigned max_message = 64 * 1024;
    unsigned max_queue = 256;
    unsigned true_max_sends = ~0U;  // which may be below `max_queue`, as on mlx5
    unsigned max_cqe = 4096;
    std::vector<Gid> gids{};  // if empty, one link-local GID
    bool has_dma_buf = true;
    // Where the NIC finds memory that the CPU cannot read, as nvidia-peermem tells it.
    std::function<void*(void*)> peer_memory{};
    std::vector<std::uint16_t> pkeys{0xffff};
    std::uint32_t ece = 0;           // the options that it offers
    unsigned rail = 0;               // it reaches only the devices of this one
    std::uint64_t lockable = ~0ULL;  // bytes in all its registrations at once
};

// Totals over all devices. The first four count send queues only.
struct Statistics {
    std::uint64_t requests, post_calls, signalled, inlined;
    std::uint64_t receiver_not_ready;  // messages that found no receive posted
    std::uint64_t registrations, relaxed_registrations;
    std::uint64_t events;  // completion events raised
    std::uint64_t queue_pairs;
    unsigned max_rd_atomic;                          // the largest set
    unsigned path_mtu;                               // the largest set, in bytes
    unsigned traffic_class, service_level, timeout;  // the last set
    std::uint64_t largest_with_immediate;            // payload
    unsigned retries, enhanced;                      // the last set, and the queue pairs with ECE
    std::set<int> pkey_indices;
    std::set<int> gid_indices;  // of address vectors that have a GRH
};

// The devices that verbs calls see while this object lives. One at a time.
class Fabric {
public:
    explicit Fabric(std::vector<Device> devices);
    ~Fabric();
    Fabric(const Fabric&) = delete;
    Fabric& operator=(const Fabric&) = delete;

    // Every broken rule, once each. Probing for the inline limit is not one.
    std::vector<std::string> violations() const;
    // Verbs objects and device lists not yet released.
    std::size_t live_objects() const;
    Statistics statistics() const;

    // From now on, flips one bit in every non-empty payload.
    void corrupt_payloads();
    // From now on, traffic to or from the device fails with retry exceeded.
    void cut(const std::string& device);
};

}  // namespace strict_nic
