"""Shared file systems: no locks, killed jobs and read-only home folders."""

import errno
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from toys import agrees, exact_log_z, polynomial

import nestcep

# A job on another node, whose file system has no flock. It says when it holds the folder, and never ends.
ELSEWHERE = """
import errno, fcntl, socket, sys, time

def flock(*_):
    raise OSError(errno.ENOSYS, "Function not implemented")

fcntl.flock, socket.gethostname = flock, lambda: "another-node"
import nestcep

def log_likelihood(p):
    print("running", flush=True)
    time.sleep(200)

nestcep.evidence(nestcep.Model("m", {"x": nestcep.priors.Uniform(0, 1)}, log_likelihood), checkpoint=sys.argv[1])
"""
# A job that is killed just before it gives a file with some ending its name.
KILLED = """
import os, signal, sys
import nestcep

def kill(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith(sys.argv[1]):
        os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(kill)
model = nestcep.Model("m", {"x": nestcep.priors.Uniform(-5, 5)}, lambda p: -p[0] ** 2)
result = nestcep.compare([model], checkpoint="out/checkpoints")
result.save("out")
result.report("out")
"""
WITH_ARVIZ = """
import os, sys, nestcep
from toys import polynomial

if sys.argv[1] == "loo":
    assert "loo" in nestcep.evidence(polynomial(1), seed=1, checks="loo").scores
else:
    assert "c0" in nestcep.evidence(polynomial(1), seed=1).to_arviz().posterior
assert "XDG_CACHE_HOME" not in os.environ
"""
NO_FLOCK = {"ENOSYS": errno.ENOSYS, "ENOLCK": errno.ENOLCK, "EOPNOTSUPP": errno.EOPNOTSUPP, "ENOTSUPP": 524}


def refuse_flock(monkeypatch, code=errno.ENOSYS):
    def flock(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr("fcntl.flock", flock)


@pytest.mark.parametrize("name", NO_FLOCK)
def test_a_file_system_without_flock_runs_and_resumes(name, tmp_path, monkeypatch):
    refuse_flock(monkeypatch, NO_FLOCK[name])
    first, again = (nestcep.evidence(polynomial(1), checkpoint=tmp_path) for _ in range(2))
    assert agrees(first, exact_log_z(1))
    assert again.log_z == first.log_z
    assert not list(tmp_path.glob("lease*"))


def test_without_flock_a_job_on_another_node_keeps_its_folder_only_while_it_lives(tmp_path, monkeypatch):
    refuse_flock(monkeypatch)
    with subprocess.Popen([sys.executable, "-c", ELSEWHERE, tmp_path], stdout=subprocess.PIPE) as job:
        try:
            assert job.stdout.readline() == b"running\n"
            with pytest.raises(nestcep.InputError, match="another job"):
                nestcep.evidence(polynomial(1), checkpoint=tmp_path)
        finally:
            job.terminate()
    assert agrees(nestcep.evidence(polynomial(1), checkpoint=tmp_path), exact_log_z(1))


@pytest.mark.parametrize("clock", [-3600, 3600], ids=["slow clock", "fast clock"])
def test_of_several_jobs_that_find_a_dead_ones_lease_only_one_goes_on(clock, tmp_path, monkeypatch):
    from nestcep.parallel import lock

    def hold(_):
        try:
            with lock.locked(tmp_path):
                time.sleep(1.5)
                return [path.name for path in tmp_path.glob("lease*")]
        except nestcep.InputError:
            return None

    refuse_flock(monkeypatch)
    monkeypatch.setattr(lock, "RENEWAL_SECONDS", 0.05)
    monkeypatch.setattr(lock, "LEASE_SECONDS", 0.5)
    (dead := tmp_path / "lease-9").touch()
    os.utime(dead, (time.time() + clock,) * 2)
    with ThreadPoolExecutor(6) as jobs:
        assert [leases for leases in jobs.map(hold, range(6)) if leases is not None] == [["lease-10"]]


def test_a_resumed_job_clears_the_temporary_files_of_killed_ones(tmp_path):
    def run(ending):
        return subprocess.run([sys.executable, "-c", KILLED, ending], cwd=tmp_path, timeout=200).returncode

    (tmp_path / "out").mkdir()
    (users := tmp_path / "out/.thesis.tex.0123abcd.tmp").touch()
    for ending in ".h5", "result.h5", ".pdf":
        assert run(ending) == -signal.SIGKILL
        assert set(tmp_path.rglob("*.tmp")) > {users}
    assert run("nothing") == 0
    assert list(tmp_path.rglob("*.tmp")) == [users]


def test_a_file_is_still_written_if_another_job_clears_its_temporary_file(tmp_path, monkeypatch):
    from nestcep.results.files import write_files

    def interrupt(_):
        monkeypatch.undo()
        write_files({"index.html": b"the other job's"}, tmp_path)

    monkeypatch.setattr("os.fsync", interrupt)
    write_files({"index.html": b"this job's"}, tmp_path)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"this job's"]


@pytest.mark.parametrize("use", ["loo", "export"])
def test_arviz_needs_no_home_folder(use, tmp_path):
    """The home lies under a file, so that not even root can write to it."""
    from matplotlib import get_cachedir

    (tmp_path / "file").touch()
    env = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")}
    env |= {"HOME": str(tmp_path / "file/home"), "MPLCONFIGDIR": get_cachedir()}  # which spares a search for fonts
    line = [sys.executable, "-c", WITH_ARVIZ, use]
    done = subprocess.run(line, cwd=Path(__file__).parent, env=env, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
