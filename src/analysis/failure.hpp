#pragma once

#include "model/record.hpp"

namespace wiregap {

// Makes the likely cause of the record's error its verdict. Returns false, and changes nothing, if the error
// is not a failure of the machine or the library, as a bad option or an interrupt is not.
bool diagnose_failure(Record& record);

}  // namespace wiregap
