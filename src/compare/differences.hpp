#pragma once

#include "compare/matching.hpp"

namespace wiregap {

// What changed in settings, versions and topology, as far as both sides tell.
std::vector<Difference> differences_between(const Record& before, const Record& after,
                                            const std::vector<FigurePair>& pairs);

}  // namespace wiregap
