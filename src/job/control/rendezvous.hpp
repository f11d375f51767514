#pragma once

#include <asio/io_context.hpp>
#include <asio/steady_timer.hpp>

#include "job/control/group.hpp"
#include "job/control/link.hpp"

namespace wiregap {

// Makes a rank's control connections: rank 0 accepts, and the others retry until they connect. Use it on one
// thread only.
class Rendezvous {
public:
    struct Owner {
        Link::OnFrame on_frame;
        Link::OnClose on_close;
        std::function<void(std::string)> on_error;
    };

    Rendezvous(asio::io_context& io, const Membership& self, Owner owner)
        : io_(io), self_(self), owner_(std::move(owner)) {}

    void open() { self_.rank == 0 ? listen() : dial(); }
    void dial_again();
    void admit(Link& link, unsigned rank);
    // Stops listening, and closes the connections that were not admitted.
    void close();

    std::string address() const;
    // What to say if rank 0's host has not been found yet.
    std::optional<std::string> unknown_name(Seconds waited) const;
    const std::string& dial_error() const { return dial_error_; }
    std::string local_address() const { return local_address_.to_string(); }

private:
    using Tcp = asio::ip::tcp;

    // If it fails, it has the rendezvous opened again later.
    bool resolve();
    void listen();
    void accept(Tcp::acceptor& acceptor);
    void dial();
    void drop_pending(std::size_t kept);
    std::shared_ptr<Link> adopt(Tcp::socket socket) const;

    asio::io_context& io_;
    const Membership& self_;
    Owner owner_;
    std::deque<Tcp::acceptor> acceptors_;
    Tcp::socket dialling_{io_};
    asio::steady_timer pause_{io_};
    Tcp::resolver::results_type addresses_;
    std::string dial_error_ = "no reply";
    std::deque<std::shared_ptr<Link>> pending_;
    std::optional<std::string> name_error_;
    unsigned admitted_ = 0, dials_ = 0;
    asio::ip::address local_address_;
};

// What this rank says when the handshake on a link has failed: what differs, and what to do about it.
std::string explain_mismatch(const Membership& self, const Link& link);

}  // namespace wiregap
