#include "render/anonymize/anonymize.hpp"

#include "support/expect.hpp"
#include "support/scanned.hpp"
#include "support/texts.hpp"

namespace wiregap {
namespace {

Aliases aliases_knowing(std::initializer_list<const char*> hosts) {
    Aliases aliases;
    for (const char* host : hosts) {
        aliases.learn_host(host);
        aliases.in_text(host);
    }
    return aliases;
}

TEST(Anonymizing, AHostIsFoundInEveryForm) {
    for (const auto& [words, expected] : std::map<std::string, std::string>{
             {"mlx5_0 on gpu7.", "mlx5_0 on host-1."},
             {"gpu7.corp.example:7471,alice", "host-1:7471,host-2"},
             {"alice.lab.example and malice", "host-2 and malice"},
             {"gpu7-ib0 wrote gpu7.json", "host-1-ib0 wrote host-1.json"},
             {"gpu70 is not GPU7", "host-5 is not GPU7"},
             {"-w gpu[1-3,9]", "-w host-5"},
             {"<b>x y</b> is slow", "host-3 is slow"},
             {"link --link-rate 1G", "host-4 --link-rate 1G"},
             {"http://etcd:2379 ip-10-1-2-3 db.acme.com", "http://host-5:2379 host-6 host-7"}})
        EXPECT_EQ(aliases_knowing({"gpu7", "alice.lab.example", "<b>x y</b>", "link"}).in_text(words),
                  expected);
}

TEST(Anonymizing, AnAddressKeepsItsKindAndItsIdentity) {
    for (const auto& [words, expected] : std::map<std::string, std::string>{
             {"eth0:10.0.0.7<0> 10.0.0.8:99 10.0.0.7.", "eth0:240.0.0.1<0> 240.0.0.2:99 240.0.0.1."},
             {"10.0.0.7 0000:0000:0000:0000:0000:ffff:0a00:0007",
              "240.0.0.1 0000:0000:0000:0000:0000:ffff:f000:0001"},
             {"::ffff:10.0.0.7", "::ffff:240.0.0.1"},
             {"[fd12::5]:7471 fd12:0:0:0:0:0:0:5", "[2001:db8::0:1]:7471 2001:db8::0:1"},
             {"fe80::202:c9ff:fe00:7%ib0: down", "fe80::0:1%ib0: down"},
             {"0x0002c90300a1b2c0 0002:c903:00a1:b2c0", "guid-1 guid-1"},
             {"b8:59:9f:00:11:22 enxb8599f001122 LID 0x1f", "guid-1 device-1 LID-1"},
             {"GPU-0a1b2c3d-0000-4000-8000-00aa00bb00cc", "GPU-machine-1"}})
        EXPECT_EQ(Aliases().in_text(words), expected);
}

TEST(Anonymizing, FiguresVersionsAndBusAddressesStay) {
    Aliases aliases = aliases_knowing({"0", "1,0", "localhost", "p1"});
    aliases.learn_version("227.0.134.0");
    const std::string words =
        "p99, rank 0 at 12.5 GB/s, 1,0, 0000:3b:00.0, mlx5_0:1, 12:30:45, NCCL 2.18.3, firmware 227.0.134.0, "
        "127.0.0.1, ::1, localhost, 1125899906842624 bytes, --pairs 0:1,1:0, std::bad_alloc, libnccl.so.2";
    EXPECT_EQ(aliases.in_text(words), words);
}

TEST(Anonymizing, PathsAndUsersGoButTheSystemsPlacesStay) {
    for (const auto& [words, expected] : std::map<std::string, std::string>{
             {"cannot open /home/alice/x.json: see ~alice/y.", "cannot open path-1: see path-2."},
             {"--file 'my work/a' has wrong data, as has --file data",
              "--file path-1 has wrong data, as has --file path-2"},
             {"ssh alice@gpu7, or gpu7:/exports/alice", "ssh user-1@host-1, or host-1:path-1"},
             {"GB/s, tcp/lo, 1 / 2, /dev/shm and /etc/nccl.conf.",
              "GB/s, tcp/lo, 1 / 2, /dev/shm and /etc/nccl.conf."}}) {
        Aliases aliases = aliases_knowing({"gpu7"});
        for (const char* path : {"my work/a", "data"}) aliases.learn_path(path);
        EXPECT_EQ(aliases.in_text(words), expected);
    }
}

TEST(Anonymizing, AMessageHandsOutNoNumber) {
    Aliases aliases = aliases_knowing({"gpu7"});
    EXPECT_EQ(aliases.in_message("gpu7, gpu9 and 10.0.0.9"), "host-1, (host) and (address)");
    EXPECT_EQ(aliases.in_text("gpu8"), "host-2");
}

TEST(Anonymizing, AScanNamesTheSameHostsEverywhereAndOpensAgain) {
    Record record = made_up_scan(4, 2, 3);
    record.launch = "--rendezvous head.node:7471";
    record.findings = {{.rule = "slow-node-or-link", .evidence = "gpu0002 at 10.1.0.0 cannot reach head"}};
    record.scan->exclude = {"gpu0002"};
    Aliases aliases;
    const std::string saved = to_json_text(anonymized(record, aliases));
    for (const char* secret : {"gpu0", "10.1.", "head", "host0"})
        EXPECT_FALSE(contains(saved, secret)) << secret;
    const Record opened = read_inputs({{"saved", saved}});
    EXPECT_EQ(opened.cluster.hosts[2].name, "host-3");
    EXPECT_THAT(opened.scan->exclude, ElementsAre("host-3"));
    EXPECT_EQ(opened.findings[0].evidence,
              "host-3 at " + opened.cluster.hosts[0].nics[1].ports[0].address + " cannot reach host-5");
}

TEST(Anonymizing, TheRulesFindWhatTheyFoundBefore) {
    const auto rules_of = [](const Record& record) {
        std::vector<std::string> rules(record.findings.size());
        std::ranges::transform(record.findings, rules.begin(), &Finding::rule);
        return rules;
    };
    for (const std::string& tool : sampled_tools()) {
        const Record record =
            explained("me@gpu7:~$ export NCCL_COMM_ID=head:1 NCCL_IB_GID_INDEX=1\n" + sample(tool));
        Aliases aliases;
        const std::string saved = to_json_text(anonymized(record, aliases));
        for (const char* secret : {"gpu7", "gpu8", "10.0.0.", "0a00:0007", "a000", "head:"})
            EXPECT_FALSE(contains(saved, secret)) << tool << ' ' << secret;
        EXPECT_EQ(rules_of(explained(saved)), rules_of(record)) << tool;
    }
}

}  // namespace
}  // namespace wiregap
