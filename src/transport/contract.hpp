#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/cluster.hpp"
#include "model/measurement.hpp"
#include "transport/buffer.hpp"
#include "transport/waiter.hpp"

namespace wiregap {

// What a rank knows about its own network and no other rank needs to.
struct LocalHints {
    std::string control_address;  // this end of the connection to rank 0
    std::optional<unsigned> gid_index;
};

// This rank's end of every connection.
struct Endpoint {
    unsigned rank = 0;
    std::string nic;
    Port port;
    std::optional<unsigned> gid_index;
};

// One queue pair, socket or ring. Its data goes one way.
struct Lane {
    Edge edge;
    unsigned index = 0;
    bool operator==(const Lane&) const = default;
};

// Opened in two phases, so that a back end never talks to another rank itself.
class Connection {
public:
    virtual ~Connection() = default;

    // Opaque, and handed to every rank.
    virtual std::string address() const = 0;
    virtual void connect(std::span<const std::string> addresses_by_rank, const Patience& patience) = 0;
    // Called once every rank has ended its run. Afterwards the CPU sees all data and nothing is in flight.
    virtual void settle(const Patience& /*patience*/) {}
    // Running totals that only the back end can see.
    virtual Counters counters() const { return {}; }
};

// A stream of equal requests out of this rank, into it, or both. Request i of a lane moves slot i modulo
// `slots` of that lane's part of the source to the same place in the peer's destination.
struct FlowSpec {
    Plan plan;
    std::vector<Lane> out{}, in{};  // none, or one for each queue pair
    std::uint64_t slots = 1;
    Region source{}, destination{};

    bool reads() const { return plan.workload == Workload::read; }
    const std::vector<Lane>& posting() const { return reads() ? in : out; }
    const std::vector<Lane>& serving() const { return reads() ? out : in; }
    std::size_t lane_bytes() const { return slots * plan.size.count; }
};

struct FlowTimes {
    Clock::time_point start, end;
    std::vector<Seconds> requests;  // post to completion, for an even selection
};

class Flow : public Connection {
public:
    // Gets ready for this many requests on each lane. Every rank is armed before any runs.
    virtual void arm(std::span<const std::uint64_t> counts) = 0;
    // Returns when the receiver has all that this rank posted, and this rank has served its peer.
    virtual FlowTimes run(const Patience& patience) = 0;
};

// Ordered messages of at most `plan.chunk` bytes, under credits from the receiver.
struct ChannelSpec {
    Plan plan;
    std::vector<Lane> out{}, in{};
    Region memory{};  // holds all that is sent, and every landing place
};

class Channels : public Connection {
public:
    // False: call again with the same arguments. With `landing`, an offset into the receiver's memory, the
    // data may be put there at any time from now on.
    virtual bool try_send(std::size_t lane, std::span<const std::byte> data,
                          std::optional<std::size_t> landing) = 0;
    // The next message, or null. `landing` is the sender's. It stays the next message until `release`.
    virtual const std::byte* try_receive(std::size_t lane, std::size_t size,
                                         std::optional<std::size_t> landing) = 0;
    virtual void release(std::size_t lane) = 0;
    // Whether anything moved that the calls above have not reported.
    virtual bool progress() = 0;
    // Whether the memory of all sends may be reused.
    virtual bool drained() const = 0;
    // Blocks briefly, or until there may be progress.
    virtual void sleep() = 0;
};

struct Backend {
    // The NICs, the default first if there is one. Throws a RunError that says why there are none.
    std::vector<Nic> (*survey)(const LocalHints&);
    std::unique_ptr<Flow> (*open_flow)(const Endpoint&, const FlowSpec&);
    std::unique_ptr<Channels> (*open_channels)(const Endpoint&, const ChannelSpec&);
};

}  // namespace wiregap
