"""No secret of a pasted log reaches an output, and --anonymize takes out paths and user names too."""

import json
import re
import shutil
from pathlib import Path

import pytest

from cli.conftest import Program
from cli.test_outputs import ALL, KINDS, RELEASED

SAMPLES = Path(__file__).parents[1] / "readers/samples"
PROSE = "and then the script went on with many things that no reader knows. " * 4
# Every secret has "hunter" in it.
LOG = f"""+ export WIREGAP_TOKEN=hunter1
{PROSE}
export MC_REDIS_PASSWORD=hunter2 NCCL_PROFILER_API_KEY=hunter3
export MC_METADATA_SERVER=redis://alice:hunter4@db.example:6379
export NCCL_TOPO_FILE=https://alice:hunter5@files.example/topo.xml
srun --export=NCCL_PROTO=LL,HF_TOKEN=hunter6,NCCL_IB_TC=106 ./train --password hunter7
NCCL INFO Loading topology file https://alice:hunter8@files.example/topo.xml
NCCL WARN Got completion with error 12, API_KEY=hunter9 len 0, vendor err 129
{(SAMPLES / "nccl-tests.txt").read_text()}"""


def everything_from(program: Program, line: str, code: int = 0) -> str:
    printed = program.run(f"{line} {ALL}", code)
    return "\n".join([*printed, *((program.folder / f"r.{suffix}").read_text() for suffix in KINDS.values())])


@pytest.mark.parametrize("options", ["", "--anonymize"])
def test_only_the_values_of_known_settings_are_kept(program: Program, options: str) -> None:
    (program.folder / "log").write_text(LOG)
    assert "hunter" not in everything_from(program, f"explain log {options}")
    record = json.loads((program.folder / "r.json").read_text())
    kept = {name: value for name, value in record["environment"].items() if value != "(withheld)"}
    assert kept == {"NCCL_PROTO": "LL", "NCCL_IB_TC": "106"} and "MC_REDIS_PASSWORD" in record["environment"]
    assert record["unread"] == ["306 characters from line 1"]

    (program.folder / "other").write_text(LOG.replace("hunter", "hunter0").replace("TC=106", "TC=0"))
    shutil.copyfile(SAMPLES / "nccl-tests.txt", program.folder / "plain")
    for old in ("plain", "other"):
        assert "hunter" not in everything_from(program, f"compare {old} log {options}", code=1)
    differences = json.loads((program.folder / "r.json").read_text())["compared"]["differences"]
    assert [(each["what"], each["before"], each["after"]) for each in differences] == [
        ("NCCL_IB_TC", "0", "106")
    ]


@pytest.mark.parametrize("command", ["report", "explain"])
def test_an_earlier_versions_record_loses_its_secrets(program: Program, command: str) -> None:
    error = "error 12, API_KEY=hunter1 vendor err 129"
    explained = json.loads((RELEASED / "1-explain.json").read_text())
    explained["unread"] = ["+ export WIREGAP_TOKEN=hunter2"]
    explained["environment"] = {"MC_REDIS_PASSWORD": "hunter3", "NCCL_PROTO": "LL,HF_TOKEN=hunter4"}
    explained["signs"]["retries-exceeded"] = error
    explained["diagnosis"][
        "summary"
    ] = f"These override NCCL's own choices: NCCL_PROTO=LL,HF_TOKEN=hunter4. {error}"
    compared = json.loads((RELEASED / "1-compare.json").read_text())
    compared["compared"] |= {
        "differences": [
            {"kind": "settings", "what": "MC_REDIS_PASSWORD", "before": "hunter5", "after": "hunter6"}
        ],
        "faults": [f"had an error ({error})"],
        "summary": f"The new run had an error ({error}).",
    }
    for record in (explained, compared):
        (program.folder / "old.json").write_text(json.dumps(record))
        assert "hunter" not in everything_from(program, f"{command} old.json")


def test_a_runs_own_environment_stays_out_of_its_record(
    program: Program, monkeypatch: pytest.MonkeyPatch
) -> None:
    for name in ("WIREGAP_TOKEN", "NCCL_PROFILER_API_KEY", "UCX_PASSWORD"):
        monkeypatch.setenv(name, "hunter2-and-long-enough-for-a-token")
    assert "hunter" not in everything_from(program, "bench write --transport shm -n 4")


@pytest.mark.parametrize("file", ["alice", "alice's work/alice.bin", "{folder}/alice's work/data"])
def test_anonymizing_takes_out_a_files_path(program: Program, file: str) -> None:
    (program.folder / "alice's work").mkdir()
    line = f'bench disk-read --file "{file.format(folder=program.folder)}" -s 64K -n 4'
    private = re.compile(f"alice|'s work|{re.escape(str(program.folder))}")
    for options, code in (("--file-size 1M", 0), ("--file-size 2M", 2)):
        assert private.search(everything_from(program, f"{line} {options}", code))
        (program.folder / "r.json").replace(program.folder / "saved.json")
        assert not private.search(everything_from(program, "report saved.json --anonymize"))
        assert not private.search(everything_from(program, f"{line} {options} --anonymize", code))


def test_anonymizing_takes_a_logs_paths_and_users_out(program: Program) -> None:
    (program.folder / "alice.txt").write_text(
        "alice@gpu7:~$ export NCCL_TOPO_FILE=alice/topo.xml NCCL_NET_PLUGIN=/home/alice/lib/net.so\n"
        f"NCCL INFO Loading topology file alice/topo.xml\n{(SAMPLES / 'nccl-tests.txt').read_text()}"
    )
    (program.folder / "alice notes").write_text("Nothing of interest.\n")
    assert "alice" in everything_from(program, "explain alice.txt 'alice notes'")
    (program.folder / "r.json").replace(program.folder / "alice.json")
    for line in (
        "explain alice.txt 'alice notes'",
        "report alice.json",
        f"compare {SAMPLES}/nccl-tests.txt alice.txt",
    ):
        assert "alice" not in everything_from(program, f"{line} --anonymize"), line
    assert "alice" not in program.run("report alice.json --anonymize")[0]
