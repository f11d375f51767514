#include "job/control/cipher.hpp"

#include <cstring>

#include "job/control/sodium.hpp"

namespace wiregap {
namespace {

constexpr std::size_t tag_size = crypto_aead_chacha20poly1305_ietf_ABYTES;

auto nonce_of(std::uint64_t number) {
    std::array<unsigned char, crypto_aead_chacha20poly1305_ietf_NPUBBYTES> nonce{};
    std::memcpy(nonce.data(), &number, sizeof number);
    return nonce;
}

}  // namespace

std::string Cipher::encrypt(std::string_view message) {
    std::string bytes(message.size() + tag_size, '\0');
    crypto_aead_chacha20poly1305_ietf_encrypt(writable_octets(bytes), nullptr, octets(message),
                                              message.size(), nullptr, 0, nullptr, nonce_of(sent_++).data(),
                                              sending_.data());
    return bytes;
}

std::optional<std::string> Cipher::decrypt(std::string_view bytes) {
    if (bytes.size() < tag_size) return std::nullopt;
    std::string message(bytes.size() - tag_size, '\0');
    if (crypto_aead_chacha20poly1305_ietf_decrypt(writable_octets(message), nullptr, nullptr, octets(bytes),
                                                  bytes.size(), nullptr, 0, nonce_of(received_).data(),
                                                  receiving_.data()) != 0)
        return std::nullopt;
    ++received_;
    return message;
}

}  // namespace wiregap
