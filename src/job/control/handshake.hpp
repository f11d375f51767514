#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "job/control/cipher.hpp"

namespace wiregap {

// Each end of a connection proves that it has the job's token and job id, and the two agree on fresh keys.
//
// It is a password-authenticated key exchange in the manner of CPace: Diffie-Hellman on ristretto255, with a
// generator that is a hash of the token. So nobody, not even a false rank 0, gets anything against which to
// try guesses of the token, and a token that leaks later opens no recorded traffic.
//
//   rank 0 -> rank    its public share
//   rank   -> rank 0  its public share, and its proof
//   rank 0 -> rank    its proof, even if the other was wrong, so that both ends know what differs
//
// These messages must never change, so that any two versions get as far as telling each other that they
// differ.
class Handshake {
public:
    enum class State { open, proven, other_token, other_job, other_protocol };

    Handshake(std::string_view token, std::string job_id, bool is_root);

    std::optional<std::string> opening() const;
    // Returns the reply, if there is one.
    std::optional<std::string> hear(std::string_view message);
    State state() const { return state_; }
    bool has_failed() const { return state_ != State::open && state_ != State::proven; }

    // For the rest of the connection, once the state is `proven`.
    Cipher cipher() const;

private:
    bool agree_on_secret(std::string_view other_share);
    std::string derive(std::string_view purpose, bool of_root, std::string_view job_id) const;
    std::string proof(bool of_root) const;
    State judge(std::string_view other_proof) const;

    std::string job_id_;
    bool is_root_;
    std::string scalar_, share_;
    std::string secret_;  // empty until the other end's share has come
    State state_ = State::open;
};

}  // namespace wiregap
