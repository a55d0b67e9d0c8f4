"""Local processes and real mpiexec jobs give the serial result."""

import json
import os
import pickle
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from test_planet_report import write_star as write_velocities
from toys import polynomial, small_star, write_star

import nestcep
from nestcep import priors
from nestcep.comparison.campaign import Campaign
from nestcep.comparison.session import run_session
from nestcep.parallel.send_once import Pickled, call_pickled

MPIEXEC = Path(sys.executable).with_name("mpiexec")
SCRIPT = """
import sys, nestcep
from mpi4py import MPI
from nestcep import priors
centre = MPI.COMM_WORLD.rank * (sys.argv[1] == "differ")
model = nestcep.Model("m", {"x": priors.Uniform(-5, 5)}, lambda p: -50 * (p[0] - centre) ** 2)
result = nestcep.compare([model], seed=1, engine="ultranest", spread="points")
result.save("out")
sys.stdout.write(f"{result.best.log_z!r}\\n")
"""


def test_lambdas_run_in_local_processes_with_the_serial_result():
    models = [polynomial(1), polynomial(2)]
    assert nestcep.compare(models, seed=1, jobs=2).probabilities == nestcep.compare(models, seed=1).probabilities


def test_a_model_that_an_idle_worker_ran_ahead_counts_only_once_it_is_added():
    def climb(session):
        campaign, models = Campaign(session), [polynomial(terms) for terms in (1, 2, 3, 4)]
        for index in range(3):
            campaign.add([models[index]], ahead=[models[index + 1]])
        return campaign.finish().as_dict(), list(campaign.sampled)

    (alone, none), (beside, spare) = (run_session(climb, seed=0, jobs=jobs) for jobs in (1, 2))
    assert beside == alone
    assert (none, spare) == ([], [polynomial(4).name])


def test_a_task_leaves_out_what_the_last_one_brought():
    data, other = np.random.default_rng(0).random((2, 200, 50))
    first, second = (Pickled(partial(np.multiply, np.asfortranarray(data), n)) for n in (2, 3))
    assert len(second.without(first.pieces)) < len(second.without(())) / 50
    assert (pickle.loads(call_pickled(first.without(()))) == 2 * data).all()
    assert (pickle.loads(call_pickled(second.without(first.pieces))) == 3 * data).all()
    assert pickle.loads(call_pickled(Pickled(lambda: other.flags.writeable).without(())))
    assert call_pickled(second.without(first.pieces)) is None


def test_a_reusable_function_stays_loaded_through_other_tasks():
    function = Pickled(partial(np.dot, data := np.random.default_rng(1).random(500)), reusable=True)
    short = function.without(function.pieces)
    assert call_pickled(short, data) is None
    call_pickled(function.without(()), data)
    for number in range(10):
        call_pickled(Pickled(partial(abs, number)).without(()))
    assert pickle.loads(call_pickled(short, 2 * data)) == pytest.approx(2 * data @ data)


def test_a_failing_model_is_named_and_the_others_finish(tmp_path):
    broken = nestcep.Model("broken", {"x": priors.Uniform(0, 1)}, lambda p: 1 // int(p[0] < 0.995))
    with pytest.raises(ZeroDivisionError, match="model 'broken'"):
        nestcep.compare([broken, polynomial(1)], checkpoint=tmp_path)
    assert len(list(tmp_path.glob("*.h5"))) == 1


def test_a_model_that_kills_its_worker_is_the_only_one_to_fail(tmp_path):
    def crash(p):
        if os.getpid() != parent:
            os.kill(os.getpid(), signal.SIGKILL)
        return 0.0

    parent, healthy = os.getpid(), [polynomial(terms) for terms in range(1, 6)]
    fatal = nestcep.Model("fatal", {"x": priors.Uniform(0, 1)}, crash)
    with pytest.raises(RuntimeError, match="SIGKILL") as raised:
        nestcep.compare([healthy[0], fatal, *healthy[1:]], checkpoint=tmp_path, jobs=2)
    assert raised.value.__notes__ == ["This happened while verifying the model 'fatal'."]
    assert len(list(tmp_path.glob("*.h5"))) == len(healthy)


@pytest.mark.parametrize("spread", ["models", "points"])
def test_a_worker_that_is_killed_once_does_not_change_the_result(spread, tmp_path):
    def log_likelihood(p):
        if os.getpid() != parent:
            with suppress(FileExistsError):
                (tmp_path / "killed").touch(exist_ok=False)
                os.kill(os.getpid(), signal.SIGKILL)
        return -50 * p[:, 0] ** 2

    parent, model = os.getpid(), nestcep.Model("m", {"x": priors.Uniform(-5, 5)}, log_likelihood, vectorized=True)
    assert nestcep.evidence(model, seed=1, jobs=2, spread=spread).log_z == nestcep.evidence(model, seed=1).log_z
    assert (tmp_path / "killed").exists()


def test_a_killed_job_resumes_on_more_ranks_with_the_serial_result(nestcep_command, tmp_path):
    star = write_star(small_star().star, tmp_path)
    serial = nestcep_command("cepheid", star, "--json", "--jobs", 1, "--out", "serial")
    line = [Path(sys.executable).with_name("nestcep"), "cepheid", star, "--jobs", "1", "--out", tmp_path / "out"]
    with subprocess.Popen(line, stderr=subprocess.DEVNULL) as job:
        while job.poll() is None and len(list(tmp_path.glob("out/checkpoints/*.h5"))) < 3:
            time.sleep(0.01)
        job.kill()
    resumed = nestcep_command("cepheid", star, "--json", "--out", "out", launcher=(MPIEXEC, "-n", 3))
    assert resumed.returncode == 0, resumed.stderr
    assert "surveying 9" not in resumed.stderr
    assert json.loads(resumed.stdout) == json.loads(serial.stdout)


def test_a_catalogue_under_mpiexec_has_the_serial_results_and_files(nestcep_command, tmp_path):
    stars = [write_star(small_star(seed=n).star, tmp_path / str(n), "max_order = 2", f"star {n}") for n in range(2)]
    serial = nestcep_command("cepheid", *stars, "--json", "--jobs", 1, "--out", "serial")
    shared = nestcep_command("cepheid", *stars, "--json", "--out", "out", launcher=(MPIEXEC, "-n", 2))
    assert shared.returncode == 0, shared.stderr
    assert shared.stdout == serial.stdout
    for name in "catalogue.ecsv", "star-0/report.html", "star-1/report.html":
        assert (tmp_path / "out" / name).read_text() == (tmp_path / "serial" / name).read_text()


def test_a_planet_catalogue_under_mpiexec_has_the_serial_results(nestcep_command, tmp_path):
    write_velocities(tmp_path / "host", lambda t: 9 * np.sin(t / 4))
    write_velocities(tmp_path / "quiet", lambda t: 0)
    line = "planets", "host", "quiet", "--json", "--max-calls", 500_000
    serial = nestcep_command(*line, "--jobs", 1, "--out", "serial")
    shared = nestcep_command(*line, "--out", "out", launcher=(MPIEXEC, "-n", 2))
    assert (shared.returncode, shared.stdout) == (serial.returncode, serial.stdout), shared.stderr
    assert (tmp_path / "out/signals.ecsv").read_text() == (tmp_path / "serial/signals.ecsv").read_text()
    assert "host" in (tmp_path / "out/signals.ecsv").read_text()


def test_a_script_under_mpiexec(tmp_path):
    def run(*launcher, argument="same"):
        return subprocess.run(
            [*launcher, sys.executable, "-c", SCRIPT, argument],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=200,
        )

    assert run(MPIEXEC, "-n", "2").stdout == 2 * run().stdout != ""
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["result.h5"]
    mixed = run(MPIEXEC, "-n", "2", argument="differ")
    assert mixed.returncode != 0
    assert "different models" in mixed.stderr


def test_bad_input_under_mpiexec_does_not_hang(nestcep_command):
    done = nestcep_command("cepheid", "missing.toml", launcher=(MPIEXEC, "-n", 2))
    assert (done.returncode, done.stderr.count("Error")) == (2, 1)


def test_a_launcher_of_another_mpi_is_detected(nestcep_command):
    done = nestcep_command("demo", env=os.environ | {"OMPI_COMM_WORLD_SIZE": "4"})
    assert done.returncode == 2
    assert "does not match" in done.stderr
