#include "model/comparison.hpp"

#include "model/json/json.hpp"

namespace wiregap {

static void comparison_keys(auto& value, auto key) {
    WIREGAP_MEMBERS(workload, bytes, label, ratio, interval, result, is_regression, why)
    key("old_bytes_per_s", value.old_rate);
    key("new_bytes_per_s", value.new_rate);
    key("old_seconds", value.old_time);
    key("new_seconds", value.new_time);
}

void to_json(Json& json, const Comparison& value) { comparison_keys(value, WriteKey{json}); }
void from_json(const Json& json, Comparison& value) { comparison_keys(value, ReadKey{json}); }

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
