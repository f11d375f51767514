#pragma once

#include <netinet/in.h>
#include <poll.h>
#include <sys/uio.h>

#include <array>
#include <span>
#include <vector>

#include "backend/contract.hpp"

namespace wiregap::tcp {

// Runs of memory for one system call.
class Runs {
public:
    bool is_full() const { return count_ == runs_.size(); }
    bool empty() const { return count_ == 0; }
    void add(void* start, std::size_t size) { runs_[count_++] = {start, size}; }
    std::span<iovec> list() { return std::span(runs_).first(count_); }

private:
    std::array<iovec, 256> runs_;
    std::size_t count_ = 0;
};

// One non-blocking connection for each QP: first the outgoing QPs, then the incoming.
class Sockets {
public:
    Sockets(const Endpoint& endpoint, std::span<const Qp> out, std::span<const Qp> in);

    std::string address_for(unsigned peer) const;
    void connect(const Addresses& addresses, const WaitPolicy& policy);
    Counters counters() const;

    std::size_t incoming(std::size_t qp) const { return outgoing_qps_ + qp; }

    // Each moves what it can and returns how much. If that is nothing, `sleep` will wake for this socket.
    std::size_t send(std::size_t socket, std::span<const std::byte> data);
    std::size_t receive(std::size_t socket, std::span<std::byte> room);
    std::size_t send(std::size_t socket, Runs& data);
    std::size_t receive(std::size_t socket, Runs& room);
    void sleep();

private:
    struct End {
        Qp qp;
        Descriptor socket;  // of an incoming QP, the listener until it has accepted
        sockaddr_storage name;
    };

    bool try_accept(std::size_t socket, const sockaddr_storage& expected);
    bool is_connected(std::size_t socket);
    std::size_t moved(std::size_t socket, ssize_t result, short event);
    std::size_t received(std::size_t socket, ssize_t result);
    [[noreturn]] void fail(std::size_t socket, int code) const;

    unsigned rank_;
    std::size_t outgoing_qps_;
    std::vector<End> ends_;
    std::vector<pollfd> awaited_;
};

// The parts of a connection that flows and channels have in common.
template <class Interface>
class OverSockets : public Interface {
public:
    OverSockets(const Endpoint& endpoint, std::span<const Qp> out, std::span<const Qp> in)
        : sockets_(endpoint, out, in) {}

    std::string address_for(unsigned peer) const override { return sockets_.address_for(peer); }
    void connect(const Addresses& addresses, const WaitPolicy& policy) override {
        sockets_.connect(addresses, policy);
    }
    Counters counters() const override { return sockets_.counters(); }

protected:
    Sockets& sockets() { return sockets_; }

private:
    Sockets sockets_;
};

}  // namespace wiregap::tcp
