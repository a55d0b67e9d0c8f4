"""The real planetary systems through the command, with default settings, on all cores.

python benchmarks/planet_systems.py [NAME ...]
"""

from common import SHARED, header, row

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

if __name__ == "__main__":
    header("system", "accepted periods (d)", "found (probability)", "counts", "verdict", "wall time")
    for name, (arguments, accepted) in SYSTEMS.items():
        if not sys.argv[1:] or any(wanted in name for wanted in sys.argv[1:]):
            out, start = tempfile.mkdtemp(prefix="nestcep-"), time.perf_counter()
            command = [sys.executable, "-m", "nestcep", "planets", *arguments, "--json", "--out", out]
            result = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)
            signals = sorted((planet["period"]["median"], planet["probability"]) for planet in result["planets"])
            found = ", ".join(f"{period:.5g} ({probability:.2f})" for period, probability in signals)
            counts = [model["labels"]["n_planets"] for model in result["models"]]
            verdict = result["verdict"] + "".join(
                f" ({m['name']})" for m in result["models"] if m["verdict"] != "verified"
            )
            row(
                name,
                accepted,
                found + "; a drift" * bool(result["drift"]),
                f"{counts[0]} to {counts[-1]}",
                verdict,
                f"{time.perf_counter() - start:.0f} s",
            )
            print(*result["notes"], f"Report: {out}/report.html", sep="\n", file=sys.stderr)
