#pragma once

#include "job/control/handshake.hpp"
#include "job/control/hello.hpp"
#include "job/orders.hpp"

namespace wiregap {

// The ends of one connection at each step of a handshake. They are made once, since a key exchange takes far
// longer than reading a message.
struct Conversation {
    Handshake new_root{"token", "job", true}, new_rank{"token", "job", false};
    Handshake root = new_root, waiting_rank = new_rank;
    std::string rank_proof = waiting_rank.hear(root.opening().value()).value();
    std::string root_proof = root.hear(rank_proof).value();
    Handshake rank = [this] {
        Handshake proven = waiting_rank;
        proven.hear(root_proof);
        return proven;
    }();
};

// Flips the bits of the message that are set in the mask.
inline std::string flipped(std::string message, const std::string& mask) {
    for (std::size_t i = 0; i < std::min(message.size(), mask.size()); ++i)
        message[i] = static_cast<char>(message[i] ^ mask[i]);
    return message;
}

// Returns whether the bytes, or a true message that they have damaged, passed for a true message.
inline bool passes_for_genuine(const std::string& bytes) {
    static const Conversation talk;
    const auto proves = [](Handshake end, const std::string& message) {
        end.hear(message);
        return end.state() == Handshake::State::proven;
    };
    const auto opens = [](const std::string& message) {
        return talk.root.cipher().decrypt(message).has_value();
    };
    if (proves(talk.new_root, bytes) || proves(talk.new_rank, bytes) || proves(talk.waiting_rank, bytes) ||
        opens(bytes))
        return true;
    // The true messages are compared with nothing here, since libFuzzer learns what it sees compared.
    const bool does_damage = bytes.find_first_not_of('\0') != std::string::npos;
    if (opens(flipped(talk.rank.cipher().encrypt(bytes), bytes)) == does_damage) return true;
    const auto is_fooled = [&](const Handshake& end, const std::string& proof) {
        return does_damage && bytes.size() == proof.size() && proves(end, flipped(proof, bytes));
    };
    return is_fooled(talk.new_root, talk.rank_proof) || is_fooled(talk.waiting_rank, talk.root_proof);
}

// Gives the bytes to every reader of control messages. Returns whether any was fooled by them.
inline bool hear_anything(const std::string& bytes) {
    if (const auto hello = decode_hello(bytes)) disagreement({{"version", "1"}}, *hello);
    const auto may_refuse = [&](auto decode) {
        try {
            encode(decode(bytes));
        } catch (const std::runtime_error&) {
        }
    };
    may_refuse(decode_order);
    may_refuse(decode_answer);
    return passes_for_genuine(bytes);
}

}  // namespace wiregap
