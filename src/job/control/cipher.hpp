#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace wiregap {

// Encrypts and authenticates the messages of one connection, with ChaCha20-Poly1305. Each direction has its
// own key, and a message's nonce is its number, so a message opens only once, in its place, and at the other
// end.
class Cipher {
public:
    using Key = std::array<unsigned char, 32>;

    Cipher(const Key& sending, const Key& receiving) : sending_(sending), receiving_(receiving) {}

    std::string encrypt(std::string_view message);
    // Returns nothing unless these bytes are exactly the next message that the other end encrypted.
    std::optional<std::string> decrypt(std::string_view bytes);

private:
    Key sending_, receiving_;
    std::uint64_t sent_ = 0, received_ = 0;
};

}  // namespace wiregap
