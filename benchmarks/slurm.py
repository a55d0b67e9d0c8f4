"""examples/catalogue.slurm on a real Slurm: a cluster of one node, which lives in a temporary folder.

    apt install slurmctld slurmd slurm-client munge openmpi-bin libpmix-dev
    python benchmarks/slurm.py

Run it as root. The daemons listen only on localhost, and are stopped at the end. It takes about six minutes.
"""

from common import header, row

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, chdir, contextmanager
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests"))
from toys import small_star, write_star  # noqa: E402

STARS = [f"stars/{number}/star.toml" for number in range(4)]
# The example is submitted as it is, but for its size. A minute is Slurm's shortest time limit.
SBATCH = "sbatch --parsable --nodes=1 --ntasks-per-node=2 --output=job.log"
EXAMPLE = ROOT / "examples/catalogue.slurm"
CONFIG = """
ClusterName=nestcep
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort=26817
SlurmdPort=26818
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
# A requeued job waits until its old credential has expired, which by default takes two minutes.
AuthInfo=socket={folder}/munge.socket,cred_expire=10
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SchedulerParameters=sched_interval=2
SlurmdParameters=config_overrides
MailProg=/bin/true
NodeName={host} NodeAddr=127.0.0.1 CPUs=4
PartitionName=all Nodes=ALL Default=YES
"""


def shell(line, check=True, typed=""):
    done = subprocess.run(line, shell=True, input=typed, capture_output=True, text=True, timeout=120)
    if check and done.returncode:
        raise RuntimeError(f"{line}\n{done.stdout}{done.stderr}")
    return done


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(shell("scontrol show job; tail *.log", check=False).stdout)
        time.sleep(0.2)


@contextmanager
def cluster(folder):
    (folder / "slurm.conf").write_text(CONFIG.format(host=socket.gethostname().split(".")[0], folder=folder))
    (folder / "spool").mkdir()
    os.environ.update(
        SLURM_CONF=str(folder / "slurm.conf"),
        PATH=f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        MPI4PY_LIBMPI="libmpi.so.40",  # Debian's Open MPI, and not the MPICH that the tests install
        OMPI_MCA_btl="self,vader",  # shared memory, and no network
    )
    shell("mungekey --keyfile munge.key")
    own_files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
    munged = ["munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *own_files]
    with ExitStack() as stack:
        for line in munged, ["slurmctld", "-D"], ["slurmd", "-D"]:
            log = stack.enter_context(open(f"{line[0]}.log", "w"))
            daemon = stack.enter_context(subprocess.Popen(line, stdout=log, stderr=log))
            stack.callback(daemon.terminate)
            wait_until((folder / "munge.socket").exists, 30)
        wait_until(lambda: "idle" in shell("sinfo", check=False).stdout, 30)
        try:
            yield
        finally:
            shell("scancel --me")
            wait_until(lambda: not shell("squeue --noheader").stdout, 90)
            wait_until(lambda: not any(path.is_socket() for path in (folder / "spool").iterdir()), 90)  # one per step


def field(job, name):
    return shell(f"squeue --noheader --states=all --jobs={job} --Format={name}").stdout.strip()


def ending(job):
    wait_until(lambda: field(job, "State") not in ("PENDING", "RUNNING", "STOPPED", "COMPLETING", "REQUEUED"))
    return field(job, "State")


def submit_and_stall(options):
    """Start the example, and freeze its ranks part-way, so that it meets its time limit on a machine of any speed."""
    shell("rm -rf catalogue job.log")
    job = shell(f"{SBATCH} {options} {EXAMPLE}").stdout.strip()
    wait_until(lambda: len(list(Path().glob("catalogue/*/checkpoints/*.h5"))) >= 3)
    for pid in shell(f"scontrol listpids {job}.0").stdout.split()[5::5]:
        shell(f"grep -q nestcep /proc/{pid}/comm && kill -STOP {pid}", check=False)
    return job


def compare_with_serial(case, seen):
    """A row of the table. The catalogue must be the serial one, with no temporary file left."""
    same = Path("catalogue/catalogue.ecsv").read_text() == Path("serial/catalogue.ecsv").read_text()
    clean = not list(Path("catalogue").rglob("*.tmp"))
    return verdict(case, f"{seen}; {'the serial' if same else 'ANOTHER'} catalogue", same and clean)


def verdict(case, seen, passed):
    row(case, seen, "yes" if passed else "NO")
    return passed


def time_limit():
    first = ending(submit_and_stall("--time=1 --signal=B:CONT@0"))  # a signal that the example does not trap
    second = ending(shell(f"{SBATCH} {EXAMPLE}").stdout.strip())
    same = compare_with_serial("a time limit with no warning, then submitted again", f"{first}, then {second}")
    return same and (first, second) == ("TIMEOUT", "COMPLETED")


def requeue():
    job = submit_and_stall("--time=2 --signal=B:USR1@60")
    wait_until(lambda: field(job, "RestartCnt") != "0")
    state = ending(job)
    same = compare_with_serial("warned of its time limit", f"{state} after {field(job, 'RestartCnt')} requeue(s)")
    return same and state == "COMPLETED"


def launchers():
    command, passed = "nestcep cepheid --method bisector --json --jobs 1", []
    Path("star.sh").write_text(f"{command} {STARS[0]} >> results.json\nexit $?\n")
    for program, typed in (
        ("--mpi=none --pty bash", "bash star.sh; exit"),
        ("--mpi=pmi2 --pty bash", "bash star.sh; exit"),
        ("--mpi=pmix --pty bash", "bash star.sh; exit"),
        ("--mpi=pmix --pty bash", "srun --overlap -n 2 bash star.sh; exit"),
        ("--mpi=pmix --pty bash star.sh", ""),
    ):
        Path("results.json").write_text("")
        done = shell(f"script -qec 'srun -n 4 {program}' /dev/null", check=False, typed=f"{typed}\n")
        results = len(Path("results.json").read_text().splitlines())
        case, seen = f"srun -n 4 {program}, typing {typed!r}", f"status {done.returncode}, {results} result"
        passed.append(verdict(case, seen, (done.returncode, results) == (0, 1)))
    done = shell(f"srun -n 2 --mpi=pmix bash -c '{command} stars/$SLURM_PROCID/star.toml'", check=False)
    passed.append(verdict("a star for each rank", f"status {done.returncode}", "different commands" in done.stderr))
    return all(passed)


def planets():
    rng = np.random.default_rng(0)
    for name, amplitude in ("host", 9), ("quiet", 0):
        days = np.sort(rng.uniform(0, 300, 40))
        columns = days + 2_455_000, amplitude * np.sin(days / 4) + rng.normal(0, 1, 40), np.ones(40)
        Path(name).mkdir()
        np.savetxt(f"{name}/simulated.txt", np.column_stack(columns), header="bjd rv error", comments="")
    command = "nestcep planets host quiet --json --jobs 1"
    same = shell(f"{command} --out one").stdout == shell(f"srun -n 2 --mpi=pmix {command} --out two").stdout
    return verdict("a catalogue of planets on two ranks", f"{'the serial' if same else 'ANOTHER'} JSON", same)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the daemons are stopped
    with tempfile.TemporaryDirectory() as name, chdir(name), cluster(Path(name)):
        for number, star in enumerate(STARS):
            write_star(small_star(seed=number).star, Path(star).parent, name=f"simulated {number}")
        shell(f"nestcep cepheid {' '.join(STARS)} --jobs 1 --out serial")
        header("case", "what happened", "as it should")
        passed = [case() for case in (launchers, planets, time_limit, requeue)]
        print("\nThe log of the requeued job:\n\n" + Path("job.log").read_text())
    sys.exit(not all(passed))
