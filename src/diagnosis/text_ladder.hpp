#pragma once

#include "model/record.hpp"

namespace wiregap {

struct TextLadder {
    Diagnosis diagnosis;  // its steps, with no verdict yet
    std::string share{};  // the figure beside its link, as a sentence
    std::string doubt{};  // why the top rung may be wrong, or is missing
    std::string check{};  // the command that removes that doubt
};

// The rungs that the text supplies for one of its reports. What is left is one unexplained step.
TextLadder build_text_ladder(const Record& record, const Report& subject);

}  // namespace wiregap
