#include "job/control/listener.hpp"

#include <fmt/core.h>

#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <set>

#include "base/errors.hpp"

namespace wiregap {
namespace {

// None if the name is unknown here.
std::set<asio::ip::address> addresses_of(const std::string& host) {
    asio::io_context io;
    std::error_code ignored;
    std::set<asio::ip::address> addresses;
    for (const auto& entry :
         asio::ip::tcp::resolver(io).resolve(host, "0", asio::ip::tcp::resolver::numeric_service, ignored))
        addresses.insert(entry.endpoint().address());
    return addresses;
}

// Returns 0, or the error's number.
int add_socket(Listener& listener, const asio::ip::address& address) {
    asio::ip::tcp::endpoint at(address, listener.port);
    Descriptor socket(::socket(at.protocol().family(), SOCK_STREAM | SOCK_CLOEXEC, 0));
    const int yes = 1;
    auto length = static_cast<socklen_t>(at.size());
    if (!socket || setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) != 0 ||
        bind(socket.get(), at.data(), length) != 0 || listen(socket.get(), SOMAXCONN) != 0 ||
        getsockname(socket.get(), at.data(), &length) != 0)
        return errno;
    listener.port = at.port();
    listener.sockets.push_back(std::move(socket));
    return 0;
}

}  // namespace

Listener::Listener(const std::string& host, std::uint16_t wanted_port) : port(wanted_port) {
    const auto refuse = [&](int error) {
        if (wanted_port == 0) throw_system_error("rank 0 cannot listen on " + host, error);
        throw UsageError(
            fmt::format("rank 0 cannot listen on {}:{}: {}; --rendezvous takes an address of rank 0's host "
                        "and a free port",
                        host, port, std::generic_category().message(error)));
    };
    std::error_code is_name;
    asio::ip::make_address(host, is_name);
    const bool is_literal = !is_name || host == "localhost" || host.starts_with("localhost.");
    const std::set<asio::ip::address> addresses = addresses_of(host);
    for (const asio::ip::address& address : addresses) {
        if (address.is_loopback() && !is_literal) continue;
        const int error = add_socket(*this, address);
        if (error != 0 && error != EADDRNOTAVAIL && error != EAFNOSUPPORT) refuse(error);
    }
    if (!sockets.empty()) return;
    if (is_literal) refuse(EADDRNOTAVAIL);
    // IPv4 addresses sort first.
    const bool is_ipv6 = !addresses.empty() && addresses.begin()->is_v6();
    if (const int error = add_socket(*this, asio::ip::make_address(is_ipv6 ? "::" : "0.0.0.0")))
        refuse(error);
}

std::vector<int> Listener::release() {
    std::vector<int> released;
    for (Descriptor& socket : sockets) released.push_back(socket.release());
    return released;
}

}  // namespace wiregap
