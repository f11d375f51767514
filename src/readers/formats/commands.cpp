// Shell prompts, which name the host, and launchers' command lines, which count the ranks.

#include "readers/formats.hpp"
#include "readers/tidy.hpp"

namespace wiregap::formats {

void read_commands(Scanner& scan, Paste& paste) {
    scan.on(R"(@([\w.-]+)(?::\S*?[#$%]| \S+\][#$]?| \S+ [%$]))", [&](const Match& m) {
        // A password may have an @ in it too.
        if (contains(m.word_before(0), "=") || contains(m.word_before(0), "://")) return;
        paste.set_prompt(m.text(1));
        scan.enter("");
    });
    scan.on(origin_mark + std::string(R"((\S*))"), [&](const Match& m) { paste.set_origin(m.text(1)); });

    scan.on(R"((mpirun|mpiexec|srun|salloc|torchrun|torch\.distributed\.(?:launch|run)) )",
            [&](const Match& m) {
                if (!scan.rest().starts_with('-')) return;
                paste.command = {{"launcher", m.text(1)}};
                if (m[1].starts_with("torch")) paste.command["nodes"] = "1";
                scan.enter("launcher");
            });
    scan.option("launcher", "np|n|ntasks", [&](const Match& m) {
        if (m[0].starts_with("ntasks-")) return;
        paste.command.emplace("processes", m.text(1));
    });
    scan.option("launcher", "nnodes|nodes|N", [&](const Match& m) {
        // mpirun's -N is the processes on each node.
        if (!paste.command["launcher"].starts_with("mpi")) paste.command["nodes"] = m.text(1);
    });
    scan.option("launcher", "H|host|hosts", [&](const Match& m) {
        const std::vector<std::string_view> names = names_in(m[1]);
        const std::set hosts(names.begin(), names.end());
        if (m.has(1) && m[1].find('$') == std::string_view::npos)
            paste.command["nodes"] = std::to_string(hosts.size());
    });
}

}  // namespace wiregap::formats
