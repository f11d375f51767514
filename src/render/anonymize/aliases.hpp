#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>

namespace wiregap {

// Gives each host name, user name, path, address and GUID a stand-in, and the same one every time. They are
// numbered in the order that they are met, since a hash of a name like gpu7 is undone by trying them all.
class Aliases {
public:
    // A name can be found in a text only once it is known to be one.
    void learn_host(const std::string& name);
    // So can a relative path, or one with a space in it.
    void learn_path(const std::string& path);
    // Some versions look like addresses.
    void learn_version(const std::string& version);

    // With all that is known by name or by its form replaced.
    std::string in_text(std::string_view words);
    // The same, but it hands out no number: another process of the job would give that to another host.
    std::string in_message(std::string_view words);
    // A device's name is kept, unless it was made from its MAC or GUID.
    std::string in_device(std::string_view name);
    // For a value that is one thing as a whole, as a boot id is.
    std::string of(std::string_view kind, const std::string& value);

private:
    struct Match {
        std::size_t length;
        std::string alias;
    };

    std::optional<std::size_t> number_of(std::string_view kind, const std::string& value);
    std::optional<Match> path_at(std::string_view before, std::string_view rest);
    std::optional<Match> user_at(std::string_view rest);
    std::optional<Match> known_host_at(std::string_view rest);
    std::optional<Match> new_host_at(std::string_view before, std::string_view rest);
    std::optional<Match> address_at(std::string_view rest);
    std::optional<Match> identifier_at(std::string_view rest);
    std::string of_ipv4(const std::string& address);
    std::optional<std::string> of_ipv6(const std::string& address);

    std::map<std::string, std::unordered_map<std::string, std::size_t>, std::less<>> numbers_;  // by kind
    std::map<std::string, std::string, std::less<>>
        hosts_;                                      // whole names, by themselves and their first labels
    std::set<std::size_t, std::greater<>> lengths_;  // of their names
    std::set<std::string> shapes_;                   // "gpu#" for gpu7, which gives gpu8 away as a host too
    // By themselves, and as quoted for a shell. In this order, each comes before any that it begins with.
    std::map<std::string, std::string, std::greater<>> paths_;
    std::set<std::string> versions_;
    bool hands_out_numbers_ = true;
};

}  // namespace wiregap
