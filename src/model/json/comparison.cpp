#include "model/comparison.hpp"

#include "model/json/json.hpp"

namespace wiregap {

WIREGAP_JSON_KEYS(inline, Comparison) {
    WIREGAP_MEMBERS(workload, bytes, label, ratio, interval, result, is_regression, why)
    key("old_bytes_per_s", value.old_rate);
    key("new_bytes_per_s", value.new_rate);
    key("old_seconds", value.old_time);
    key("new_seconds", value.new_time);
}

WIREGAP_JSON(Difference, kind, what, before, after)
WIREGAP_JSON(RecordComparison, old_name, new_name, tolerance, summary, differences, only_old, only_new,
             faults)

void write_contrast(Json& record, const std::optional<RecordComparison>& contrast) {
    record["compared"] = contrast;
    record["comparisons"] = contrast ? Json(contrast->comparisons) : Json::array();
}

std::optional<RecordComparison> read_contrast(const Json& record) {
    std::optional<RecordComparison> contrast;
    ReadKey{record}("compared", contrast);
    if (contrast) record.at("comparisons").get_to(contrast->comparisons);
    return contrast;
}

}  // namespace wiregap
