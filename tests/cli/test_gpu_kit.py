"""The folder that is carried to a GPU machine, run here on the stand-ins."""

import os
import subprocess
from pathlib import Path

import pytest


def test_the_kit_passes_on_one_gpu_and_fails_on_a_faulty_one(wiregap: Path, tmp_path: Path) -> None:
    fakes = wiregap.parents[1] / "fakes"
    if not (fakes / "libcuda.so.1").exists():
        pytest.skip("the cuda module was not built")
    subprocess.run([Path(__file__).parents[2] / "scripts/pack-gpu-kit", tmp_path / "packed"], check=True)
    kit = (tmp_path / "packed").rename(tmp_path / "carried")

    def checks(**machine: str) -> subprocess.CompletedProcess[str]:
        env = {**os.environ, "LD_LIBRARY_PATH": str(fakes), "FAKE_CUDA_GPUS": "1", **machine}
        return subprocess.run([kit / "run", "checks"], cwd=tmp_path, env=env, capture_output=True, text=True)

    sound, faulty = checks(FAKE_CUFILE_COMPAT="1"), checks(FAKE_CUDA_SHORT_COPY="1")
    assert sound.returncode == 0 and sound.stdout.count("passed") >= 19, sound.stdout
    assert faulty.returncode == 1 and "FAILED  bench copy" in faulty.stdout, faulty.stdout
