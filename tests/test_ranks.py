"""Which processes count as ranks, and what happens when ranks are asked for different things."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from toys import agrees, exact_log_z, polynomial, small_star, write_star

import nestcep

MPIEXEC, NESTCEP = (Path(sys.executable).with_name(name) for name in ("mpiexec", "nestcep"))
# What Slurm 22.05 sets in the shell of srun -n 4 --pty bash.
SHELL = {"SLURM_STEP_NUM_TASKS": "4", "SLURM_NTASKS": "4", "SLURM_PROCID": "0", "SLURM_PTY_PORT": "34905"}
SHOW_RANKS = sys.executable, "-c", "from nestcep.parallel import launcher; print(end=str(launcher.launched_ranks()))"
# Each rank makes every call in turn, and prints what came of them.
SCRIPT = """
import json, sys
import numpy as np
from mpi4py import MPI
from toys import polynomial, small_star

import nestcep
from nestcep import cepheid, fourier, planets
from nestcep.comparison import run_session
from nestcep.readers import Series

rank = MPI.COMM_WORLD.rank
time = np.sort(np.random.default_rng(0).uniform(0, 100, 40))
curves = [Series(time, np.cos(2 * time) + np.random.default_rng(n).normal(0, 0.1, 40), 0.1) for n in range(2)]
own, pair = curves[rank], [polynomial(1), polynomial(2)]
unit, height = {"x": nestcep.priors.Uniform(0, 1)}, 1 + rank
peak = lambda p: height * np.maximum(0, 1e3 - 1e7 * (p[:, 0] - 0.77) ** 2)
narrow = nestcep.Model("m", unit, peak, vectorized=True, starts=np.array([[0.77]]))
calls = {
    "star": lambda: cepheid.analyse(small_star(seed=rank).star, method="bisector"),
    "method": lambda: cepheid.analyse(small_star().star, method="bisector", colour=["V-K", None][rank]),
    "system": lambda: planets.analyse(planets.System("star", own), max_calls=500_000),
    "curve": lambda: fourier.analyse(own, np.pi),
    "period": lambda: fourier.analyse(curves[0], np.pi + rank),
    "seed": lambda: nestcep.compare(pair, seed=rank),
    "model priors": lambda: nestcep.compare(pair, model_priors={"1 terms": 1, "2 terms": 1 + rank}),
    "model": lambda: nestcep.evidence(pair[rank]),
    "narrow peak": lambda: nestcep.evidence(narrow, seed=0),
    "own application": lambda: run_session(lambda session: [len(curves), own.value.sum()]),
    "one raises": lambda: nestcep.evidence(nestcep.Model("m", unit, lambda p: 1 / (1 - rank))),
    "same star": lambda: cepheid.analyse(small_star().star, method="bisector", progress=rank == 0),
    "same models": lambda: nestcep.compare(pair[:: (-1) ** rank], checkpoint=f"{sys.argv[1]}/{rank}"),
    "kept apart": lambda: nestcep.evidence(pair[rank], comm=MPI.COMM_SELF),
}
outcomes = {}
for name, call in calls.items():
    try:
        outcomes[name] = getattr(call(), "name", "done")
    except (nestcep.InputError, ZeroDivisionError) as error:
        outcomes[name] = str(error)
with open(f"{sys.argv[1]}/{rank}.json", "w") as file:
    json.dump(outcomes, file)
"""
DIFFERENT = "star", "method", "system", "curve", "period", "seed", "model priors", "model", "narrow peak"


def run(*line, **options):
    return subprocess.run(list(map(str, line)), capture_output=True, text=True, timeout=280, **options)


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    done = run(MPIEXEC, "-n", 2, sys.executable, "-c", SCRIPT, folder, cwd=Path(__file__).parent)
    assert done.returncode == 0, done.stderr
    return [json.loads((folder / f"{rank}.json").read_text()) for rank in range(2)]


@pytest.mark.parametrize("call", [*DIFFERENT, "own application"])
def test_a_script_that_picks_by_rank_is_refused_on_every_rank(call, outcomes):
    assert outcomes[0][call] == outcomes[1][call]
    assert "comm=MPI.COMM_SELF" in outcomes[0][call]


def test_a_likelihood_that_raises_on_one_rank_leaves_none_waiting(outcomes):
    assert "rank 1 failed with ZeroDivisionError" in outcomes[0]["one raises"]
    assert "division by zero" in outcomes[1]["one raises"]


def test_ranks_that_agree_or_keep_apart_are_not_refused(outcomes):
    assert {own[call] for own in outcomes for call in ("same star", "same models")} == {"done"}
    assert [own["kept apart"] for own in outcomes] == ["1 terms", "2 terms"]


@pytest.mark.parametrize("by", ["argument", "folder"])
def test_a_command_that_gives_each_rank_its_own_star_is_refused(by, tmp_path):
    stars = [write_star(small_star(seed=n).star, tmp_path / f"star{n}") for n in range(2)]
    ranks = [
        ["-n", 1, NESTCEP, "cepheid", star]
        if by == "argument"
        else ["-wdir", star.parent, NESTCEP, "cepheid", star.name]
        for star in stars
    ]
    done = run(MPIEXEC, *ranks[0], "--method", "bisector", ":", *ranks[1], "--method", "bisector", cwd=tmp_path)
    assert done.returncode == 2
    assert all(word in done.stderr for word in ("different commands", str(stars[0]), str(stars[1])))
    assert not list(tmp_path.rglob("result.h5"))


def test_a_rank_that_cannot_see_the_input_is_not_refused(tmp_path):
    star = write_star(small_star().star, tmp_path / "seen")
    line = NESTCEP, "cepheid", star.name, "--method", "bisector"
    done = run(MPIEXEC, "-wdir", star.parent, *line, ":", "-wdir", tmp_path, *line)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("more", [{}, {"PMI_SIZE": "4"}], ids=["pmix", "pmi2"])
def test_a_run_in_an_interactive_slurm_shell_is_serial(more, monkeypatch):
    for name, value in (SHELL | more).items():
        monkeypatch.setenv(name, value)
    assert agrees(nestcep.evidence(polynomial(1), seed=1), exact_log_z(1))


def test_ranks_that_are_launched_from_that_shell_still_count():
    env = os.environ | SHELL | {"PMI_SIZE": "4"}
    assert run(MPIEXEC, "-n", 2, *SHOW_RANKS, env=env).stdout == "22"
    assert run(*SHOW_RANKS, env=env | {"OMPI_COMM_WORLD_SIZE": "3"}).stdout == "3"
    assert run(*SHOW_RANKS, env=env | {"SLURM_PROCID": "1"}).stdout == "4"


@pytest.mark.skipif(sys.platform != "linux", reason="Slurm runs on Linux")
def test_the_first_task_of_a_script_under_srun_is_a_rank():
    script = "sh", "-c", 'SLURM_TASK_PID=$$ "$@"; true', "sh", *SHOW_RANKS
    env = os.environ | SHELL | {"SLURM_JOB_ID": str(os.getpid()), "SLURM_STEP_ID": "0"}
    assert run(*script, env=env, stdin=subprocess.DEVNULL).stdout == "1"
    assert run(*script, env=env, stdin=subprocess.PIPE).stdout == "4"
    second = "sh", "-c", "SLURM_PROCID=1 SLURM_TASK_PID=$$ exec cat"
    with subprocess.Popen(second, env=env, stdin=subprocess.PIPE):
        assert run(*script, env=env, stdin=subprocess.DEVNULL).stdout == "4"


def test_srun_without_an_mpi_plugin_is_told_of_it(nestcep_command):
    done = nestcep_command("demo", env=os.environ | {"SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "0"})
    assert done.returncode == 2
    assert "--mpi=pmix" in done.stderr


def test_the_slurm_example_names_the_plugin_and_requeues_when_warned(tmp_path):
    """srun and scontrol are stand-ins that note their arguments. benchmarks/slurm.py runs it on a real Slurm."""
    stand_ins = """
    module() { :; }
    srun() { echo srun "$@"; sleep 0.5; kill -USR1 $$; }
    scontrol() { echo scontrol "$@"; }
    """
    example = (Path(__file__).parents[1] / "examples/catalogue.slurm").read_text()
    lines = run("bash", "-c", stand_ins + example, env=os.environ | {"SLURM_JOB_ID": "7"}).stdout.splitlines()
    assert "--mpi=pmix" in lines[0].split()
    assert lines[1:] == ["scontrol requeue 7"]
    assert "#SBATCH --signal=B:USR1@" in example
