#include "backend/lending.hpp"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstring>
#include <map>
#include <mutex>
#include <thread>

#include "base/errors.hpp"
#include "base/secrets.hpp"

namespace wiregap {
namespace {

using Secret = decltype(Ticket::secret);

Descriptor datagram_socket() {
    return Descriptor(or_throw(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), "socket"));
}

sockaddr_un abstract_address(std::uint64_t number) {
    sockaddr_un address{AF_UNIX, {}};
    fmt::format_to(&address.sun_path[1], "wiregap-{:016x}", number);
    return address;
}

// One byte, with room for a descriptor beside it.
struct Reply {
    Reply() {
        header.msg_iov = &data;
        header.msg_iovlen = 1;
        header.msg_control = control.data();
        header.msg_controllen = control.size();
    }

    char byte = 0;
    iovec data{&byte, 1};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
    msghdr header{};
};

class Lender {
public:
    // It is never destroyed, since its thread lasts as long as the process.
    static Lender& of_this_process() {
        static Lender& lender = *new Lender;
        return lender;
    }

    Ticket add(Descriptor file) {
        const std::scoped_lock lock(mutex_);
        return {number_, files_.emplace(random_secret<Secret>(), std::move(file)).first->first};
    }
    void remove(const Secret& secret) {
        const std::scoped_lock lock(mutex_);
        files_.erase(secret);
    }

private:
    Lender() {
        const sockaddr_un own = abstract_address(number_);
        or_throw(bind(socket_.get(), reinterpret_cast<const sockaddr*>(&own), sizeof own),
                 "bind for shared memory");
        std::thread([this] {
            for (;;) serve();
        }).detach();
    }

    // It never waits for a borrower, so a stranger cannot hold it up.
    void serve() {
        Secret secret{};
        sockaddr_un borrower{};
        Reply reply;
        reply.header.msg_name = &borrower;
        reply.header.msg_namelen = sizeof borrower;
        if (recvfrom(socket_.get(), &secret, sizeof secret, 0, reinterpret_cast<sockaddr*>(&borrower),
                     &reply.header.msg_namelen) != sizeof secret)
            return;
        const std::scoped_lock lock(mutex_);
        const auto found = files_.find(secret);
        if (found == files_.end()) return;
        const int file = found->second.get();
        cmsghdr* rights = CMSG_FIRSTHDR(&reply.header);
        rights->cmsg_len = CMSG_LEN(sizeof file);
        rights->cmsg_level = SOL_SOCKET;
        rights->cmsg_type = SCM_RIGHTS;
        std::memcpy(CMSG_DATA(rights), &file, sizeof file);
        sendmsg(socket_.get(), &reply.header, MSG_DONTWAIT);
    }

    std::uint64_t number_ = random_secret<std::uint64_t>();
    Descriptor socket_ = datagram_socket();
    std::mutex mutex_;
    std::map<Secret, Descriptor> files_;
};

}  // namespace

std::shared_ptr<const Ticket> lend(Descriptor file) {
    return {new Ticket(Lender::of_this_process().add(std::move(file))), [](const Ticket* ticket) {
                Lender::of_this_process().remove(ticket->secret);
                delete ticket;
            }};
}

Descriptor borrow(const Ticket& ticket) {
    const std::string what = "cannot get another rank's shared memory";
    const Descriptor socket = datagram_socket();
    const timeval longest_wait{20, 0};
    for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
        or_throw(setsockopt(socket.get(), SOL_SOCKET, option, &longest_wait, sizeof longest_wait), what);
    // With only its family, the kernel chooses an address for the reply.
    const sockaddr_un own{AF_UNIX, {}}, lender = abstract_address(ticket.socket);
    or_throw(bind(socket.get(), reinterpret_cast<const sockaddr*>(&own), sizeof own.sun_family), what);
    or_throw(connect(socket.get(), reinterpret_cast<const sockaddr*>(&lender), sizeof lender), what);
    or_throw(TEMP_FAILURE_RETRY(send(socket.get(), &ticket.secret, sizeof ticket.secret, 0)), what);

    Reply reply;
    or_throw(TEMP_FAILURE_RETRY(recvmsg(socket.get(), &reply.header, MSG_CMSG_CLOEXEC)), what);
    const cmsghdr* rights = CMSG_FIRSTHDR(&reply.header);
    if (rights == nullptr) throw_system_error(what, EMFILE);
    int file = -1;
    std::memcpy(&file, CMSG_DATA(rights), sizeof file);
    return Descriptor(file);
}

}  // namespace wiregap
