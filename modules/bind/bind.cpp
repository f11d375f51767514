// Open MPI's tcp components, in mpirun and in the ranks, listen on the wildcard address. Their if_include
// settings choose only which addresses they publish. This file takes the place of libc's bind, and narrows
// the wildcard to one interface before the socket ever listens.
#include <dlfcn.h>
#include <ifaddrs.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <cstdlib>
#include <string_view>

#include "backend/listen_interface.hpp"

namespace {

int libc_bind(int socket, const void* address, socklen_t length) {
    const auto next = reinterpret_cast<decltype(&bind)>(dlsym(RTLD_NEXT, "bind"));
    return next(socket, static_cast<const sockaddr*>(address), length);
}

const sockaddr_in& as_ipv4(const sockaddr* address) { return *reinterpret_cast<const sockaddr_in*>(address); }
const sockaddr_in6& as_ipv6(const sockaddr* address) {
    return *reinterpret_cast<const sockaddr_in6*>(address);
}

bool is_wildcard(const sockaddr* address, socklen_t length) {
    if (length >= sizeof(sockaddr_in) && address->sa_family == AF_INET)
        return as_ipv4(address).sin_addr.s_addr == htonl(INADDR_ANY);
    return length >= sizeof(sockaddr_in6) && address->sa_family == AF_INET6 &&
           IN6_IS_ADDR_UNSPECIFIED(&as_ipv6(address).sin6_addr);
}

// Open MPI looks an interface's address up by its name, and so publishes the first.
const sockaddr* published_address(const ifaddrs* entry, std::string_view interface, sa_family_t family) {
    for (; entry != nullptr; entry = entry->ifa_next)
        if (entry->ifa_name == interface && entry->ifa_addr != nullptr &&
            entry->ifa_addr->sa_family == family &&
            (family == AF_INET || !IN6_IS_ADDR_LINKLOCAL(&as_ipv6(entry->ifa_addr).sin6_addr)))
            return entry->ifa_addr;
    return nullptr;
}

}  // namespace

extern "C" [[gnu::visibility("default")]] int bind(int socket, const sockaddr* address,
                                                   socklen_t length) noexcept {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): it is set before the library starts
    const char* interface = std::getenv(wiregap::listen_interface_variable);
    if (interface == nullptr || !is_wildcard(address, length)) return libc_bind(socket, address, length);

    ifaddrs* all = nullptr;
    if (getifaddrs(&all) != 0) return -1;
    // Where the interface has no address of this family, no peer needs the socket.
    const sockaddr* own = published_address(all, interface, address->sa_family);
    int result = 0;
    if (address->sa_family == AF_INET) {
        sockaddr_in narrowed = as_ipv4(address);
        narrowed.sin_addr = own != nullptr ? as_ipv4(own).sin_addr : in_addr{htonl(INADDR_LOOPBACK)};
        result = libc_bind(socket, &narrowed, sizeof narrowed);
    } else {
        sockaddr_in6 narrowed = as_ipv6(address);
        narrowed.sin6_addr = own != nullptr ? as_ipv6(own).sin6_addr : in6addr_loopback;
        result = libc_bind(socket, &narrowed, sizeof narrowed);
    }
    freeifaddrs(all);
    return result;
}
