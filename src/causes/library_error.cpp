#include "causes/cause.hpp"

const wiregap::Cause wiregap::causes::library_error{
    .id = "library-error",
    .layer = Layer::library,
    .commonness = 53,
    .title = "The library under test failed.",
    .signal = "A run ends with an error of NCCL, CUDA or another library.",
    .quiet =
        "Where the error is that of a port, of memory or of a rank that died, that cause is named instead.",
    .fix =
        "Run it again with NCCL_DEBUG=INFO and read the first warning. Then run without --library: if that "
        "works, the fault lies in the library's version or settings.",
};
