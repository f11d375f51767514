#pragma once

#include <optional>
#include <string>

namespace wiregap {

constexpr const char* token_variable = "WIREGAP_TOKEN";
// In the home folder.
constexpr const char* token_file = ".wiregap-token";

// The secret that the ranks of a job share.
struct Token {
    std::string secret;                 // never to be printed, saved in a record or put on a command line
    std::string source;                 // for messages, such as "WIREGAP_TOKEN"
    std::optional<std::string> file{};  // if it came from one; a relative path starts in the home folder
};

std::string random_token();

// Takes WIREGAP_TOKEN, or else what the launcher has carried from rank 0, or else the user's token file,
// which it makes if there is none. Throws a UsageError if that file cannot be made or cannot be trusted.
Token find_token(const std::optional<std::string>& carried);

}  // namespace wiregap
