#include "job/control/rendezvous.hpp"

#include <fmt/format.h>

#include <asio/connect.hpp>

#include "job/control/listener.hpp"

namespace wiregap {

// How many connections, beyond one for each rank, may wait to be admitted before the oldest is closed.
constexpr std::size_t most_pending = 64;

std::string Rendezvous::address() const {
    std::vector<std::string> listening;
    for (const Tcp::acceptor& acceptor : acceptors_)
        if (acceptor.is_open()) listening.push_back(acceptor.local_endpoint().address().to_string());
    // The other hosts may know the name by another address.
    const bool is_plain = listening.empty() || listening.front() == self_.host;
    return fmt::format("{}:{}{}", self_.host, self_.port,
                       is_plain ? "" : fmt::format(" (listening on {})", fmt::join(listening, " and ")));
}

// In Kubernetes, the name exists only some time after rank 0's pod does.
bool Rendezvous::resolve() {
    std::error_code error;
    addresses_ = Tcp::resolver(io_).resolve(self_.host, std::to_string(self_.port),
                                            Tcp::resolver::numeric_service, error);
    name_error_.reset();
    if (!error) return true;
    name_error_ = error.message();
    pause_.expires_after(std::chrono::milliseconds(250));
    pause_.async_wait([this](std::error_code) {
        try {
            open();
        } catch (const std::runtime_error& refusal) {
            owner_.on_error(refusal.what());
        }
    });
    return false;
}

std::optional<std::string> Rendezvous::unknown_name(Seconds waited) const {
    if (!name_error_) return std::nullopt;
    return fmt::format("cannot find rank 0's host '{}' within {}: {}; give its address with --rendezvous",
                       self_.host, text(waited), *name_error_);
}

void Rendezvous::listen() {
    std::vector<int> sockets = self_.listeners;
    if (sockets.empty()) {
        if (!resolve()) return;
        sockets = Listener(self_.host, self_.port).release();
    }
    for (const int socket : sockets) {
        Tcp::endpoint at;
        auto length = static_cast<socklen_t>(at.capacity());
        or_throw(getsockname(socket, at.data(), &length), "rank 0's listening socket");
        accept(acceptors_.emplace_back(io_, at.protocol(), socket));
    }
}

void Rendezvous::accept(Tcp::acceptor& acceptor) {
    acceptor.async_accept([this, &acceptor](std::error_code error, Tcp::socket socket) {
        if (error == asio::error::operation_aborted || !acceptor.is_open()) return;
        if (error) return owner_.on_error("rank 0 cannot accept a connection: " + error.message());
        pending_.push_back(adopt(std::move(socket)));
        drop_pending(most_pending + self_.world - admitted_);
        accept(acceptor);
    });
}

void Rendezvous::drop_pending(std::size_t kept) {
    std::erase_if(pending_, [&](const auto& link) {
        // One that has proved the token is a rank whose hello is on its way. Its own reads keep it alive.
        return link->rank() || !link->is_open() ||
               (acceptors_.front().is_open() && link->handshake().state() == Handshake::State::proven);
    });
    for (; pending_.size() > kept; pending_.pop_front()) pending_.front()->close();
}

void Rendezvous::close() {
    for (Tcp::acceptor& acceptor : acceptors_) acceptor.close();
    drop_pending(0);
}

void Rendezvous::dial() {
    // A pod that is started again has another address. This asks about once a second.
    if ((addresses_.empty() || ++dials_ % 50 == 0) && !resolve()) return;
    asio::async_connect(dialling_, addresses_, [this](std::error_code error, const Tcp::endpoint&) {
        dial_error_ = error ? error.message() : "what listens there did not prove the job's token";
        if (error) return dial_again();
        adopt(std::move(dialling_));
    });
}

void Rendezvous::dial_again() {
    pause_.expires_after(std::chrono::milliseconds(20));
    pause_.async_wait([this](std::error_code) { dial(); });
}

std::shared_ptr<Link> Rendezvous::adopt(Tcp::socket socket) const {
    auto link = std::make_shared<Link>(std::move(socket),
                                       Handshake(self_.token.secret, self_.job_id, self_.rank == 0));
    link->listen(owner_.on_frame, owner_.on_close);
    return link;
}

void Rendezvous::admit(Link& link, unsigned rank) {
    link.admit(rank);
    ++admitted_;
    if (local_address_.is_unspecified() || local_address_.is_loopback())
        local_address_ = link.local_address();
}

}  // namespace wiregap
