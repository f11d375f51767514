#include "cli/privacy.hpp"

#include <sys/utsname.h>

#include <filesystem>
#include <mutex>

#include "render/anonymize/anonymize.hpp"

namespace wiregap {
namespace {

// One for the process, since an error may be printed from anywhere.
struct Privacy {
    std::mutex mutex;
    std::optional<Aliases> aliases;
};

Privacy& privacy() {
    static Privacy one;
    return one;
}

void if_anonymizing(auto use) {
    const std::lock_guard lock(privacy().mutex);
    if (auto& aliases = privacy().aliases) use(*aliases);
}

}  // namespace

void start_anonymizing() {
    if (const std::lock_guard lock(privacy().mutex); !privacy().aliases) privacy().aliases.emplace();
    if (utsname system{}; uname(&system) == 0) hide_host(system.nodename);
    std::error_code ignored;
    hide_path(std::filesystem::current_path(ignored));
}

void hide_host(const std::string& name) {
    if_anonymizing([&](Aliases& aliases) { aliases.learn_host(name); });
}

void hide_path(const std::string& path) {
    if (path == "-") return;
    std::error_code ignored;
    if_anonymizing([&](Aliases& aliases) {
        aliases.learn_path(path);
        // Messages also name its folder, which may have a space in it.
        aliases.learn_path(std::filesystem::absolute(path, ignored).parent_path());
    });
}

void hide_names_of(const Record& record) {
    if_anonymizing([&](Aliases& aliases) { learn_names(aliases, record); });
}

std::string for_others(const std::string& message) {
    std::string shown = message;
    if_anonymizing([&](Aliases& aliases) { shown = aliases.in_message(message); });
    return shown;
}

Record for_others(Record record) {
    if_anonymizing([&](Aliases& aliases) { record = anonymized(std::move(record), aliases); });
    return record;
}

}  // namespace wiregap
