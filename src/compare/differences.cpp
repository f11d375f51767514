#include "compare/differences.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace wiregap {
namespace {

// Each change once, with the first place that has it and the number of such places.
class Differences {
public:
    // A fact that one side lacks is unknown, unless `absent` says what that means.
    void add(const char* kind, const Facts& before, const Facts& after, const std::string& place = "",
             const char* absent = nullptr) {
        const auto note = [&](const std::string& what, const std::string& was, const std::string& is) {
            Places& places = places_[{kind, what, was, is}];
            if (places.count++ == 0) places.first = place;
        };
        for (const auto& [what, was] : before) {
            const auto found = after.find(what);
            if (found == after.end() && absent != nullptr) note(what, was, absent);
            if (found != after.end() && found->second != was && !was.empty() && !found->second.empty())
                note(what, was, found->second);
        }
        for (const auto& [what, is] : after)
            if (absent != nullptr && !before.contains(what)) note(what, absent, is);
    }

    // A change that all places have needs none named.
    void move_to(std::vector<Difference>& list, std::size_t all_places) {
        for (const auto& [change, places] : std::exchange(places_, {})) {
            auto [kind, what, was, is] = change;
            if (places.count < all_places)
                what += places.count == 1 ? fmt::format(" ({})", places.first)
                                          : fmt::format(" ({} and {} more)", places.first, places.count - 1);
            list.push_back({kind, what, was, is});
        }
    }

private:
    struct Places {
        std::string first;
        std::size_t count = 0;
    };
    std::map<std::array<std::string, 4>, Places> places_;
};

std::string names_of_all(const auto& things) {
    std::string names;
    for (const auto& thing : things) names += (names.empty() ? "" : ",") + thing.name;
    return names.empty() ? "none" : names;
}

std::string narrowest(const std::vector<PcieLink>& links) {
    const auto link = std::ranges::min_element(
        links, {}, [](const PcieLink& each) { return each.gigatransfers * each.width; });
    return link == links.end() ? "" : fmt::format("{:g} GT/s x{}", link->gigatransfers, link->width);
}

Facts hardware_facts(const Host& host, bool lists_nics) {
    Facts facts{{"governor", host.system.governor}};
    if (host.cores != 0) facts["cores"] = std::to_string(host.cores);
    if (host.is_whole())
        facts.insert({{"NICs", lists_nics ? names_of_all(host.nics) : ""},
                      {"GPUs", std::to_string(host.gpus.size())},
                      {"NUMA nodes", std::to_string(host.system.numa_nodes.value())}});
    for (const auto& [what, is_on] : {std::pair("NUMA balancing", host.system.numa_balancing),
                                      {"virtual machine", host.system.virtual_machine},
                                      {"peer memory", host.system.peer_memory}})
        if (is_on) facts[what] = *is_on ? "yes" : "no";
    for (const Nic& nic : host.nics)
        facts.insert({{nic.name + " model", nic.model}, {nic.name + " PCIe", narrowest(nic.pcie)}});
    for (const PortRef ref : ports_of(host)) {
        const std::string device = device_name(ref);
        if (ref.port->state_known) facts[device + " state"] = ref.port->active ? "active" : "down";
        if (ref.port->rate) facts[device + " rate"] = text(*ref.port->rate);
        if (ref.port->mtu != 0) facts[device + " MTU"] = std::to_string(ref.port->mtu);
        if (host.is_whole()) facts[device + " framing"] = name(ref.port->framing);
    }
    for (const Gpu& gpu : host.gpus)
        facts.insert({{gpu.name + " model", gpu.model},
                      {gpu.name + " PCIe", narrowest(gpu.pcie)},
                      {gpu.name + " NIC", gpu.nic.value_or("")},
                      {gpu.name + " NVLinks", gpu.nvlinks ? std::to_string(*gpu.nvlinks) : ""}});
    for (const PciDevice& device : host.pci) {
        if (device.acs_redirect)
            facts[device.address + " ACS redirect"] = *device.acs_redirect ? "on" : "off";
        if (device.iommu_translates)
            facts[device.address + " IOMMU"] = *device.iommu_translates ? "translates" : "passes through";
    }
    return facts;
}

Facts firmware_facts(const Host& host) {
    Facts facts{{"kernel", host.kernel}};
    for (const Nic& nic : host.nics) facts[nic.name + " firmware"] = nic.firmware;
    return facts;
}

Facts version_facts(const Record& record) {
    Facts facts = record.cluster.versions;
    if (!record.cluster.ranks.empty()) facts["wiregap"] = record.version;
    if (record.log.nccl) facts.emplace("nccl", fmt::format("{}", fmt::join(record.log.nccl->versions, ", ")));
    return facts;
}

// What leaves no mark on a plan: some options, the disk, and the variables that a log shows.
Facts option_facts(const Record& record, const Record& other) {
    // Earlier versions did not save the variables of wiregap's own runs.
    Facts facts =
        other.cluster.ranks.empty() || !other.log.environment.empty() ? record.log.environment : Facts();
    for (const char* option :
         {"command", "--duration", "--iters", "--warmup", "--interval", "--link-rate", "--nodes", "--seed"})
        if (record.request.contains(option)) facts[option] = record.request.at(option);
    if (const auto storage = record.cluster.ranks.empty() ? std::nullopt : record.cluster.ranks[0].storage)
        facts.insert({{"file system", storage->file_system}, {"disk", storage->device}});
    return facts;
}

// Hosts of one name are paired in order, and so are those whose names the other side lacks.
std::vector<std::pair<const Host*, const Host*>> paired_hosts(const Cluster& before, const Cluster& after) {
    std::multimap<std::string, const Host*> unpaired;
    for (const Host& host : after.hosts) unpaired.emplace(host.name, &host);
    std::vector<std::pair<const Host*, const Host*>> pairs;
    for (const Host& host : before.hosts) {
        const auto same = unpaired.lower_bound(host.name);
        const bool is_there = same != unpaired.end() && same->first == host.name;
        pairs.emplace_back(&host, is_there ? unpaired.extract(same).mapped() : nullptr);
    }
    for (auto& [was, is] : pairs)
        if (is == nullptr && !unpaired.empty()) is = unpaired.extract(unpaired.begin()).mapped();
    for (const auto& [host_name, host] : unpaired) pairs.emplace_back(nullptr, host);
    return pairs;
}

void add_hosts(std::vector<Difference>& list, const Cluster& before, const Cluster& after) {
    if (before.hosts.empty() || after.hosts.empty()) return;
    // A record has only its own transport's devices.
    const bool lists_nics = before.transport == after.transport;
    Differences differences;
    std::size_t compared = 0;
    for (const auto& [was, is] : paired_hosts(before, after)) {
        const std::string old_name = was != nullptr ? was->name : "none";
        const std::string new_name = is != nullptr ? is->name : "none";
        // A paste tells only of some hosts.
        if (old_name != new_name && !before.ranks.empty() && !after.ranks.empty())
            list.push_back({"topology", "host", old_name, new_name});
        if (was == nullptr || is == nullptr) continue;
        ++compared;
        differences.add("topology", hardware_facts(*was, lists_nics), hardware_facts(*is, lists_nics),
                        name_of(after, *is));
        differences.add("versions", firmware_facts(*was), firmware_facts(*is), name_of(after, *is));
    }
    differences.move_to(list, compared);
}

}  // namespace

std::vector<Difference> differences_between(const Record& before, const Record& after,
                                            const std::vector<FigurePair>& pairs) {
    std::vector<Difference> list;
    Differences differences;
    std::size_t compared = 0;
    const Facts* previous = nullptr;
    for (const auto& [was, is, label] : pairs) {
        if (std::exchange(previous, was.settings.get()) == was.settings.get()) continue;
        ++compared;
        const std::string place = describe(was.workload, was.bytes, label);
        differences.add("settings", *was.settings, *is.settings, place);
        if (was.bytes && is.bytes)
            differences.add("settings", {{"size", text(*was.bytes)}}, {{"size", text(*is.bytes)}}, place);
    }
    differences.move_to(list, compared);
    const bool are_of_a_kind = before.cluster.ranks.empty() == after.cluster.ranks.empty();
    differences.add("settings", option_facts(before, after), option_facts(after, before), "",
                    are_of_a_kind ? "not given" : nullptr);
    differences.add("versions", version_facts(before), version_facts(after));
    differences.move_to(list, 1);
    add_hosts(list, before.cluster, after.cluster);
    std::ranges::stable_sort(list, {}, &Difference::kind);
    return list;
}

}  // namespace wiregap
