#pragma once

#include <string>
#include <string_view>

namespace wiregap {

// Begins a word that names where the following words came from: a rank or a host. Alone, it ends that.
constexpr char origin_mark = '\x01';

// UTF-16 where a byte order mark says so, and otherwise as it is.
std::string decode(std::string bytes);

// Pasted text as printable ASCII words with one space between them. Markup, colour codes and the prefixes of
// launchers and logs are gone, and each rank's lines stand together. So are the line breaks: readers cannot
// come to rely on what a paste often loses.
std::string tidy(std::string_view text);

}  // namespace wiregap
