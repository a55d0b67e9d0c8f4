import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def one_thread():
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def shared():
    folder = Path(os.environ.get("NESTCEP_SHARED", Path(__file__).resolve().parents[2] / "shared")) / "data"
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"the real data are not in {folder}")
    return folder


@pytest.fixture
def nestcep_command(tmp_path):
    """Runs the installed command in an empty folder."""

    def run(*arguments, launcher=(), **options):
        line = [*launcher, Path(sys.executable).with_name("nestcep"), *arguments]
        return subprocess.run(
            list(map(str, line)), cwd=tmp_path, capture_output=True, text=True, timeout=280, **options
        )

    return run
