#include "job/control/handshake.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "job/control/sodium.hpp"

namespace wiregap {
namespace {

constexpr std::size_t share_size = crypto_core_ristretto255_BYTES;
constexpr std::size_t digest_size = std::tuple_size_v<Cipher::Key>;
// One digest proves the token, and a second the job id.
constexpr std::size_t proof_size = 2 * digest_size;

std::string blake2b(std::size_t size, std::string_view message, const std::string& key = "") {
    std::string digest(size, '\0');
    crypto_generichash(writable_octets(digest), size, octets(message), message.size(), octets(key),
                       key.size());
    return digest;
}

// Returns nothing if the bytes are no element of the group, or if they are its identity.
std::optional<std::string> multiply(std::string_view scalar, std::string_view element) {
    std::string product(share_size, '\0');
    if (element.size() != share_size ||
        crypto_scalarmult_ristretto255(writable_octets(product), octets(scalar), octets(element)) != 0)
        return std::nullopt;
    return product;
}

}  // namespace

Handshake::Handshake(std::string_view token, std::string job_id, bool is_root)
    : job_id_(std::move(job_id)), is_root_(is_root), scalar_(crypto_core_ristretto255_SCALARBYTES, '\0') {
    start_sodium();
    const std::string hash =
        blake2b(crypto_core_ristretto255_HASHBYTES, fmt::format("wiregap generator {}", token));
    std::string generator(share_size, '\0');
    crypto_core_ristretto255_from_hash(writable_octets(generator), octets(hash));
    crypto_core_ristretto255_scalar_random(writable_octets(scalar_));
    share_ = multiply(scalar_, generator).value();
}

std::optional<std::string> Handshake::opening() const {
    return is_root_ ? std::optional(share_) : std::nullopt;
}

std::optional<std::string> Handshake::hear(std::string_view message) {
    if (state_ != State::open) return std::nullopt;
    if (is_root_) {
        if (message.size() == share_size + proof_size && agree_on_secret(message.substr(0, share_size))) {
            state_ = judge(message.substr(share_size));
            return proof(true);
        }
        state_ = State::other_protocol;
        return "";  // without a reply, the other end would dial again
    }
    if (secret_.empty() && agree_on_secret(message)) return share_ + proof(false);
    state_ = !secret_.empty() && message.size() == proof_size ? judge(message) : State::other_protocol;
    return std::nullopt;
}

Cipher Handshake::cipher() const {
    const auto key_of = [&](bool of_root) {
        Cipher::Key key{};
        std::ranges::copy(derive("key", of_root, job_id_), key.begin());
        return key;
    };
    return {key_of(is_root_), key_of(!is_root_)};
}

bool Handshake::agree_on_secret(std::string_view other_share) {
    const auto product = multiply(scalar_, other_share);
    if (!product) return false;
    const std::string other(other_share);
    secret_ =
        blake2b(digest_size, "wiregap secret " + *product + (is_root_ ? share_ + other : other + share_));
    return true;
}

// What is derived names the end that uses it, so that it cannot be sent back to that end.
std::string Handshake::derive(std::string_view purpose, bool of_root, std::string_view job_id) const {
    return blake2b(digest_size, fmt::format("{} {} {}", purpose, of_root ? "root" : "rank", job_id), secret_);
}

std::string Handshake::proof(bool of_root) const {
    return derive("token", of_root, "") + derive("job", of_root, job_id_);
}

Handshake::State Handshake::judge(std::string_view other_proof) const {
    const std::string expected = proof(!is_root_);
    const auto differs_at = [&](std::size_t offset) {
        return sodium_memcmp(&other_proof[offset], &expected[offset], digest_size) != 0;
    };
    if (differs_at(0)) return State::other_token;
    return differs_at(digest_size) ? State::other_job : State::proven;
}

}  // namespace wiregap
