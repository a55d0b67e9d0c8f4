"""Importing ArviZ safely. It is slow to import, so that is done only when it is needed."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any

_IMPORTING = Lock()


def import_arviz() -> Any:
    """ArviZ, imported without its daily notice and with a cache folder of its own.

    Its import writes the date of that notice to the user's cache, which raises an error if the home folder is
    read-only, or if two processes do it at once.
    """
    with _IMPORTING:
        if "arviz" in sys.modules:
            return import_module("arviz")
        import_module("matplotlib.pyplot")  # ArviZ would import this, which must keep the user's cache of fonts
        with _temporary_cache(), warnings.catch_warnings(action="ignore", category=FutureWarning):
            return import_module("arviz")


@cache
def import_corner() -> Any:
    """corner, without its optional import of ArviZ, which takes as long as a whole report.

    Python takes None in `sys.modules` to mean that a package is absent.
    """
    with _IMPORTING:
        if "arviz" in sys.modules or "corner" in sys.modules:
            return import_module("corner")
        sys.modules["arviz"] = None  # type: ignore[assignment]
        try:
            return import_module("corner")
        finally:
            # The user's own `import corner` must get the whole package.
            for name in [name for name in sys.modules if name.split(".")[0] in ("arviz", "corner")]:
                del sys.modules[name]


@contextmanager
def _temporary_cache() -> Iterator[None]:
    usual = os.environ.get("XDG_CACHE_HOME")
    with TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = folder
        try:
            yield
        finally:
            if usual is None:
                del os.environ["XDG_CACHE_HOME"]
            else:
                os.environ["XDG_CACHE_HOME"] = usual
