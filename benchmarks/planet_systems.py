"""The real planetary systems through the command, with default settings, each on one core but the interacting one.

python benchmarks/planet_systems.py [NAME ...]
"""

from common import SHARED, header, on_all_cores, row

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

DATA, EXAMPLES = SHARED / "planets", Path(__file__).parents[1] / "examples"
SYSTEMS = {
    "51 Peg": ([DATA / "51Peg/51Peg.rv"], "4.2308"),
    "GJ 581 (.vels)": ([DATA / "GJ581/GJ581_1_3.6M.vels"], "3.148, 5.3686, 12.92"),
    "GJ 581 (.tbl)": ([DATA / "GJ581/UID_0074995_RVC_002.tbl"], "3.148, 5.3686, 12.92"),
    "HD 164922": ([DATA / "HD164922/164922_fixed.txt"], "12.458, 41.76, 75.74, 1207"),
    "HD 10180": ([DATA / "HD10180/HD10180.kms.rv", "--unit", "km/s"], "5.760, 16.357, 49.75, 122.7, 605, 2205"),
    "CoRoT-7, with the GP": (
        [DATA / "CoRoT-7/corot7.txt", "--config", EXAMPLES / "active-star.toml"],
        "0.8536, 3.698, 8.966",
    ),
    "GJ 876, interacting": (
        [DATA / "GJ876/GJ876_2_KECK.vels", "--config", EXAMPLES / "interacting.toml", "--spread", "points"],
        "30.09, 61.12",
    ),
    "K2-24, with its transits": (
        [DATA / "K2-24/epic203771098.csv", "--config", EXAMPLES / "transits.toml"],
        "20.89, 42.34",
    ),
}


def run(name):
    (arguments, accepted), start = SYSTEMS[name], time.perf_counter()
    command = [
        sys.executable,
        "-m",
        "nestcep",
        "planets",
        *arguments,
        *([] if "points" in arguments else ["--jobs", "1"]),
    ]
    with tempfile.TemporaryDirectory() as out:
        result = json.loads(subprocess.run([*command, "--json", "--out", out], capture_output=True, check=False).stdout)
    signals = sorted((planet["period"]["median"], planet["probability"]) for planet in result["planets"])
    found = ", ".join(f"{period:.5g} ({probability:.2f})" for period, probability in signals)
    doubts = [model["message"] for model in result["models"] if model["message"]]
    print(name, *doubts[:1], *result["notes"], sep="\n  ", file=sys.stderr)
    seconds = time.perf_counter() - start
    return name, accepted, found + "; a drift" * bool(result["drift"]), result["verdict"], f"{seconds:.0f} s"


if __name__ == "__main__":
    header("system", "accepted periods (d)", "found (probability)", "verdict", "wall time")
    names = [name for wanted in sys.argv[1:] or [""] for name in SYSTEMS if wanted in name]
    for cells in on_all_cores(run, [name for name in names if "interacting" not in name]):
        row(*cells)
    for name in (name for name in names if "interacting" in name):
        row(*run(name))
