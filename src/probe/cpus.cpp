#include "probe/cpus.hpp"

#include <hwloc.h>
#include <sched.h>

#include <array>
#include <memory>

#include "base/errors.hpp"

namespace wiregap::cpus {
namespace {

using Bitmap = std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)>;
using Mask = std::array<unsigned long, 128>;  // Linux has at most 8192 CPUs

Bitmap parse(const std::string& list) {
    Bitmap set(hwloc_bitmap_alloc(), hwloc_bitmap_free);
    hwloc_bitmap_list_sscanf(set.get(), list.c_str());
    return set;
}

std::string combine(auto operation, const std::string& a, const std::string& b) {
    const Bitmap set = parse(a);
    operation(set.get(), set.get(), parse(b).get());
    return list_of(set.get());
}

}  // namespace

std::string list_of(const hwloc_bitmap_s* set) {
    std::string list(static_cast<std::size_t>(hwloc_bitmap_list_snprintf(nullptr, 0, set)), ' ');
    hwloc_bitmap_list_snprintf(list.data(), list.size() + 1, set);
    return list;
}

std::string allowed() {
    Mask mask{};
    or_throw(sched_getaffinity(0, sizeof mask, reinterpret_cast<cpu_set_t*>(mask.data())),
             "sched_getaffinity");
    const Bitmap set = parse("");
    hwloc_bitmap_from_ulongs(set.get(), mask.size(), mask.data());
    return list_of(set.get());
}

void bind_to(const std::string& list) {
    Mask mask{};
    hwloc_bitmap_to_ulongs(parse(list).get(), mask.size(), mask.data());
    or_throw(sched_setaffinity(0, sizeof mask, reinterpret_cast<cpu_set_t*>(mask.data())),
             "binding to CPUs " + list);
}

std::string permitted() {
    const std::string before = allowed();
    bind_to("0-8191");
    std::string all = allowed();
    bind_to(before);
    return all;
}

std::string in_both(const std::string& a, const std::string& b) { return combine(hwloc_bitmap_and, a, b); }
std::string in_either(const std::string& a, const std::string& b) { return combine(hwloc_bitmap_or, a, b); }
unsigned count(const std::string& list) {
    return static_cast<unsigned>(hwloc_bitmap_weight(parse(list).get()));
}

}  // namespace wiregap::cpus
