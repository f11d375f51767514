#pragma once

#include <optional>
#include <string>

#include "model/request.hpp"

namespace wiregap {

// What a rank says first. Its form is plain lines and must never change, so that any two versions can tell
// each other that they differ.
struct Hello {
    unsigned rank = 0;
    Terms terms;
};

std::string encode(const Hello& hello);
std::optional<Hello> decode_hello(const std::string& message);

// Says how another rank's terms differ from rank 0's, if they do.
std::optional<std::string> disagreement(const Terms& ours, const Hello& theirs);

}  // namespace wiregap
