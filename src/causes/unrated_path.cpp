#include "causes/cause.hpp"

namespace wiregap::causes {

const Cause unrated_path{
    .id = "unrated-path",
    .layer = Layer::accounting,
    .title = "The path has no rating to be held to.",
};

}  // namespace wiregap::causes
