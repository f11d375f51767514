#include "workload/collective/sums.hpp"

// Highway compiles this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "workload/collective/sums.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace wiregap::HWY_NAMESPACE {

void add_vectors(float* result, const float* a, const float* b, std::size_t count) {
    namespace hn = hwy::HWY_NAMESPACE;
    const hn::ScalableTag<float> tag;
    const std::size_t lanes = hn::Lanes(tag);
    std::size_t i = 0;
    for (; i + lanes <= count; i += lanes)
        hn::StoreU(hn::Add(hn::LoadU(tag, a + i), hn::LoadU(tag, b + i)), tag, result + i);
    for (; i < count; ++i) result[i] = a[i] + b[i];
}

}  // namespace wiregap::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wiregap {

HWY_EXPORT(add_vectors);

void add_floats(float* result, const float* a, const float* b, std::size_t count) {
    HWY_DYNAMIC_DISPATCH(add_vectors)(result, a, b, count);
}

}  // namespace wiregap
#endif
