// Preloaded, it raises a signal in the rank that hears (recv) or gives (send) an order for one phase of a
// run. Orders cannot be read on the wire, so it reads them as they pass through libsodium.

#include <dlfcn.h>
#include <sodium.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "base/environment.hpp"

static thread_local bool strikes_after_sending = false;

static bool is_the_order(const char* call, const unsigned char* data, unsigned long long size) {
    const std::string_view message(reinterpret_cast<const char*>(data), std::min(size, 64ULL));
    const std::size_t key = message.find("\xa4kind");
    return key != std::string_view::npos && wiregap::from_environment("STRIKE_CALL") == call &&
           message.substr(key + 6).starts_with(wiregap::from_environment("STRIKE_PHASE").value_or(""));
}

static void strike() { kill(getpid(), std::stoi(wiregap::from_environment("STRIKE_SIGNAL").value_or(""))); }

extern "C" [[gnu::visibility("default")]] int crypto_aead_chacha20poly1305_ietf_decrypt(
    unsigned char* m, unsigned long long* mlen_p, unsigned char* nsec, const unsigned char* c,
    unsigned long long clen, const unsigned char* ad, unsigned long long adlen, const unsigned char* npub,
    const unsigned char* k) {
    auto* real = reinterpret_cast<decltype(&crypto_aead_chacha20poly1305_ietf_decrypt)>(
        dlsym(RTLD_NEXT, "crypto_aead_chacha20poly1305_ietf_decrypt"));
    const int result = real(m, mlen_p, nsec, c, clen, ad, adlen, npub, k);
    if (result == 0 && is_the_order("recv", m, clen - crypto_aead_chacha20poly1305_ietf_ABYTES)) strike();
    return result;
}

extern "C" [[gnu::visibility("default")]] int crypto_aead_chacha20poly1305_ietf_encrypt(
    unsigned char* c, unsigned long long* clen_p, const unsigned char* m, unsigned long long mlen,
    const unsigned char* ad, unsigned long long adlen, const unsigned char* nsec, const unsigned char* npub,
    const unsigned char* k) {
    auto* real = reinterpret_cast<decltype(&crypto_aead_chacha20poly1305_ietf_encrypt)>(
        dlsym(RTLD_NEXT, "crypto_aead_chacha20poly1305_ietf_encrypt"));
    strikes_after_sending |= is_the_order("send", m, mlen);
    return real(c, clen_p, m, mlen, ad, adlen, nsec, npub, k);
}

extern "C" [[gnu::visibility("default")]] ssize_t send(int socket, const void* data, std::size_t size,
                                                       int flags) {
    const long sent = syscall(SYS_sendto, socket, data, size, flags, nullptr, 0);
    if (std::exchange(strikes_after_sending, false)) strike();
    return sent;
}
