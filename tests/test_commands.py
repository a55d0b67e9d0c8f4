"""The commands, run as users run them."""

import json
import os
import re
import subprocess
import sys

import numpy as np
import pytest
from astropy.table import Table
from survey_files import in_process
from toys import small_star, write_star

import nestcep
from nestcep.cli import main


def test_the_demo_finds_its_truth_and_its_report_can_be_made_again(nestcep_command, tmp_path):
    done = nestcep_command("demo", "--json", "--out", "out")
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    for name, summary in result["averaged"].items():
        assert {"mean", "sd", "median", "q16", "q84", "unit"} <= set(summary)
        assert name == "period" or abs(summary["mean"] - result["truth"][name]) < 4 * summary["sd"]
    assert sum(model["probability"] for model in result["models"]) == pytest.approx(1)
    report = tmp_path / "out/report.html"
    page = report.read_text()
    assert page.count("data:image/png") == len(list(tmp_path.glob("out/figures/*.pdf"))) == 6
    assert "http" not in re.sub(r"data:image[^\"]*", "", page)
    report.unlink()
    assert nestcep_command("report", "out").returncode == 0
    assert report.read_text() == page


def spoil(line, column, text):
    def change(lines):
        cells = lines[line - 1].split(",")
        cells[column] = text
        return [*lines[: line - 1], ",".join(cells), *lines[line:]]

    return change


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (None, r"star\.toml, line 5: there is no file .*velocity\.csv"),
        (spoil(1, 1, "speed"), r"velocity\.csv, line 1: no velocity column"),
        (spoil(2, 1, "cloudy"), r"velocity\.csv, line 2: 'cloudy'"),
        (spoil(5, 0, "#VALUE!"), r"velocity\.csv, line 5: '#VALUE!'"),
        (spoil(9, 2, "-0.3"), r"velocity\.csv, line 9: the error -0\.3 is negative"),
        (lambda lines: lines[:3], r"velocity\.csv, line 3: too few"),
    ],
)
def test_bad_input_gives_status_2_with_the_file_and_line(tmp_path, change, words):
    path = write_star(small_star().star, tmp_path)
    file = path.with_name("velocity.csv")
    file.write_text("\n".join(change(file.read_text().splitlines()))) if change else file.unlink()
    done = in_process("cepheid", path, "--jobs", 1, "--out", tmp_path / "out")
    assert done.exit_code == 2
    assert re.search(words, done.stderr), done.stderr
    assert "Traceback" not in done.stderr


def test_a_catalogue_survives_a_bad_star_and_hostile_names(nestcep_command, tmp_path):
    names, periods = ["=1+1", "../<b>a_&", "Twin", "twin"], [5, 9, 16, 30]
    stars = [
        write_star(small_star(period=p, seed=p).star, tmp_path / str(p), "max_order = 2", n)
        for n, p in zip(names, periods, strict=True)
    ]
    done = nestcep_command("cepheid", "missing.toml", *stars, "--out", "out", "--json", "--jobs", 2)
    assert done.returncode == 2, done.stderr
    assert [json.loads(line)["verdict"] for line in done.stdout.splitlines()] == ["failed", *["verified"] * 4]
    out = tmp_path / "out"
    table, page = Table.read(out / "catalogue.ecsv"), (out / "index.html").read_text()
    assert list(table["name"][1:]) == ["'=1+1", *names[1:]]
    assert (table["distance"].unit, table["period"].unit) == ("pc", "d")
    assert "highest velocity order allowed" in table["notes"][1]
    assert "highest velocity order allowed" in page
    slope = table.meta["relations"]["radius"]["slope"]
    assert abs(slope["median"] - 0.684) < 4 * slope["sd"]
    assert "<b>a_" not in page
    assert len(set(re.findall(r'href="([^"/]+)/report.html', page))) == len(list(out.glob("*/report.html"))) == 4
    assert r"../\textless{}b\textgreater{}a\_\&" in (out / "catalogue.tex").read_text()


def sinusoids(tmp_path):
    """R21 = 0.4, φ21 = 0.01 (on the seam), R31 = 0.15, φ31 = 2."""
    rng = np.random.default_rng(0)
    time = np.sort(rng.uniform(0, 100, 150))
    angle = 2 * np.pi * time / 3.3 + 1
    value = 9 + np.cos(angle) + 0.4 * np.cos(2 * angle + 0.01) + 0.15 * np.cos(3 * angle + 2) + rng.normal(0, 0.05, 150)
    np.savetxt(tmp_path / "curve.txt", np.column_stack([time, value]))
    return "fourier", tmp_path / "curve.txt", "--period", 3.3, "--jobs", 1, "--out", tmp_path / "out"


def test_fourier_parameters(tmp_path):
    done = in_process(*sinusoids(tmp_path), "--json")
    assert done.exit_code == 0, done.stderr
    result = json.loads(done.stdout)
    assert result["marginals"]["order"]["3"] > 0.9
    for name, truth in {"R21": 0.4, "phi21": 0.01, "R31": 0.15, "phi31": 2}.items():
        found = result["averaged"][name]
        assert abs((found["mean"] - truth + np.pi) % (2 * np.pi) - np.pi) < 4 * found["sd"] < 0.25
    assert np.mean(result["curve"]["mean"]) == pytest.approx(9, abs=0.03)
    quick = json.loads(in_process(*sinusoids(tmp_path), "--json", "--quick").stdout)
    assert quick["criteria"][0]["order"] == 3


def test_an_unverified_result_gives_status_3_and_prints_in_ascii(nestcep_command, tmp_path):
    plain = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = nestcep_command(*sinusoids(tmp_path), "--max-calls", 2000, "--target-error", 0.001, env=plain)
    assert done.returncode == 3, done.stderr
    assert "R21" in done.stdout
    assert "max-calls" in done.stdout.replace("\n", "")


def test_importing_loads_nothing_heavy():
    check = "import sys, nestcep.cli; assert not {'numpy', 'dynesty', 'mpi4py'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
    assert all(getattr(nestcep, name) for name in nestcep.__all__)


def test_every_command_has_the_same_options_for_reading():
    reading = {"--column", "--where", "--ignore", "--time-format", "--unit", "--error-unit"}
    for name in "cepheid", "planets", "fourier":
        assert reading <= {option for parameter in main.commands[name].params for option in parameter.opts}


def test_a_stars_files_take_the_options_that_suit_them(tmp_path):
    path = write_star(small_star(sources=2).star, tmp_path, "max_order = 1")
    file = path.with_name("velocity.csv")
    file.write_text(file.read_text().replace("velocity", "speed"))
    options = "--column", "velocity=speed", "--where", "source=observer 1", "--unit", "km/s", "--quick", "--json"
    done = in_process("cepheid", path, *options, "--jobs", 1, "--out", tmp_path / "out")
    assert done.exit_code == 0, done.stderr
    read = [(r["band"], r["columns"]["value"], r["unit"], r["rows_kept"]) for r in json.loads(done.stdout)["read"]]
    assert read == [("", "speed", "km/s", 20), ("V", "magnitude", "mag", 25), ("K", "magnitude", "mag", 15)]
