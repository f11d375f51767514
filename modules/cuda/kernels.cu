// Each works with a grid of any size, on memory of any alignment.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstring>

#include "cuda/kernels.hpp"

namespace wiregap::cuda {
namespace {

__device__ std::size_t this_thread() { return std::size_t{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ std::size_t all_threads() { return std::size_t{gridDim.x} * blockDim.x; }

template <class T>
__device__ bool is_aligned(const std::byte* place) {
    return reinterpret_cast<std::uintptr_t>(place) % sizeof(T) == 0;
}

template <class T>
__device__ std::uint64_t bits_of(T value) {
    std::uint64_t bits = 0;
    memcpy(&bits, &value, sizeof value);
    return bits;
}

__device__ std::byte byte_of(std::uint64_t bits, std::size_t index) {
    return static_cast<std::byte>(bits >> 8 * index);
}

// Without `volatile`, nvcc merges the aligned and unaligned paths into the slow one.
template <class T>
__device__ T load(const std::byte* place) {
    if (is_aligned<T>(place)) return *reinterpret_cast<const T*>(place);
    const volatile std::byte* bytes = place;
    std::uint64_t bits = 0;
    for (std::size_t i = 0; i < sizeof(T); ++i) bits |= static_cast<std::uint64_t>(bytes[i]) << 8 * i;
    T value;
    memcpy(static_cast<void*>(&value), &bits, sizeof value);
    return value;
}

// Its first bytes, if there is no room for all.
template <class T>
__device__ void store(std::byte* place, T value, std::size_t room = sizeof(T)) {
    if (is_aligned<T>(place) && room >= sizeof(T)) {
        *reinterpret_cast<T*>(place) = value;
        return;
    }
    volatile std::byte* bytes = place;
    for (std::size_t i = 0; i < sizeof(T) && i < room; ++i) bytes[i] = byte_of(bits_of(value), i);
}

// `Wide` is the type that it is computed in.
template <Reduction op, class Wide, class T>
__device__ T combine(T first, T second) {
    const auto a = static_cast<Wide>(first), b = static_cast<Wide>(second);
    if constexpr (op == Reduction::sum) return static_cast<T>(a + b);
    if constexpr (op == Reduction::min) return static_cast<T>(b < a ? b : a);
    if constexpr (op == Reduction::max) return static_cast<T>(a < b ? b : a);
    if constexpr (op == Reduction::product) return static_cast<T>(a * b);
}

template <Reduction op, class T, class Wide = T>
__device__ void reduce_elements(const ReduceJob& job) {
    struct alignas(vector_size) Vector {
        T lanes[vector_size / sizeof(T)];
    };
    const bool is_whole =
        is_aligned<Vector>(job.result) && is_aligned<Vector>(job.a) && is_aligned<Vector>(job.b);
    const std::size_t vectors = is_whole ? job.size / vector_size : 0;
    for (std::size_t i = this_thread(); i < vectors; i += all_threads()) {
        Vector a = reinterpret_cast<const Vector*>(job.a)[i];
        const Vector b = reinterpret_cast<const Vector*>(job.b)[i];
        for (std::size_t lane = 0; lane < vector_size / sizeof(T); ++lane)
            a.lanes[lane] = combine<op, Wide>(a.lanes[lane], b.lanes[lane]);
        reinterpret_cast<Vector*>(job.result)[i] = a;
    }
    for (std::size_t at = vectors * vector_size + this_thread() * sizeof(T); at + sizeof(T) <= job.size;
         at += all_threads() * sizeof(T))
        store(job.result + at, combine<op, Wide>(load<T>(job.a + at), load<T>(job.b + at)));
}

template <Reduction op>
__device__ void reduce_by(const ReduceJob& job) {
    // Unsigned where it may overflow.
    constexpr bool orders = op == Reduction::min || op == Reduction::max;
    using I32 = std::conditional_t<orders, std::int32_t, std::uint32_t>;
    using I64 = std::conditional_t<orders, std::int64_t, std::uint64_t>;
    switch (job.element) {
        case Element::f32: return reduce_elements<op, float>(job);
        case Element::f64: return reduce_elements<op, double>(job);
        case Element::f16: return reduce_elements<op, __half, float>(job);
        case Element::bf16: return reduce_elements<op, __nv_bfloat16, float>(job);
        case Element::i32: return reduce_elements<op, I32>(job);
        case Element::i64: return reduce_elements<op, I64>(job);
        case Element::u8: return reduce_elements<op, std::uint8_t, unsigned>(job);
    }
}

}  // namespace

extern "C" __global__ void wiregap_fill(FillJob job) {
    job.pattern.visit([&](auto value) {
        using T = decltype(value(0));
        for (std::size_t i = this_thread(); i * sizeof(T) < job.size; i += all_threads())
            store(job.memory + i * sizeof(T), value(i), job.size - i * sizeof(T));
    });
}

extern "C" __global__ void wiregap_check(CheckJob job) {
    job.pattern.visit([&](auto value) {
        using T = decltype(value(0));
        for (std::size_t i = this_thread(); i * sizeof(T) < job.size; i += all_threads()) {
            const std::size_t at = i * sizeof(T);
            const std::uint64_t expected = bits_of(value(i));
            if (at + sizeof(T) <= job.size && bits_of(load<T>(job.memory + at)) == expected) continue;
            for (std::size_t byte = 0; byte < sizeof(T) && at + byte < job.size; ++byte) {
                if (job.memory[at + byte] == byte_of(expected, byte)) continue;
                const unsigned long long wrong = at + byte;
                atomicMin(job.first_wrong, wrong);
                return;
            }
        }
    });
}

extern "C" __global__ void wiregap_reduce(ReduceJob job) {
    switch (job.reduction) {
        case Reduction::sum: return reduce_by<Reduction::sum>(job);
        case Reduction::min: return reduce_by<Reduction::min>(job);
        case Reduction::max: return reduce_by<Reduction::max>(job);
        case Reduction::product: return reduce_by<Reduction::product>(job);
    }
}

extern "C" __global__ void wiregap_gather(Gather job) {
    constexpr std::size_t words = vector_size / 4;
    struct alignas(vector_size) Vector {
        std::uint32_t pairs[words];
    };
    const std::size_t width = job.row_bytes / vector_size;
    const auto* from = reinterpret_cast<const Vector*>(job.from);
    for (std::size_t i = this_thread(); i < job.rows * width; i += all_threads()) {
        const std::size_t row = i / width, column = i % width;
        Vector result{};
        float even[words]{}, odd[words]{};
        for (std::uint32_t next = job.starts[row]; next < job.starts[row + 1]; ++next) {
            const RowSource source = job.sources[next];
            result = from[source.row * width + column];
            for (std::size_t w = 0; w < words; ++w) {
                even[w] += source.weight * std::bit_cast<float>(result.pairs[w] << 16U);
                odd[w] += source.weight * std::bit_cast<float>(result.pairs[w] & 0xffff0000U);
            }
        }
        for (std::size_t w = 0; job.sums && w < words; ++w)
            result.pairs[w] = rounded_to_bf16(std::bit_cast<std::uint32_t>(even[w])) >> 16U |
                              rounded_to_bf16(std::bit_cast<std::uint32_t>(odd[w]));
        reinterpret_cast<Vector*>(job.to)[i] = result;
    }
}

extern "C" __global__ void wiregap_gate(GateJob job) {
    constexpr long long about_a_second = 2'000'000'000;  // in cycles
    const long long start = clock64();
    while (*job.released < job.ticket && clock64() - start < about_a_second) {
    }
}

}  // namespace wiregap::cuda
