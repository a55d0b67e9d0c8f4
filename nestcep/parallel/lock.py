"""Keeping a second job out of a folder, in a way that a killed job cannot keep out its own resume."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Event, Thread

from filelock import FileLock, Timeout

from nestcep.errors import InputError, StorageError

# A job renews its lease this often, in seconds. Lustre keeps a file's time only to the second.
RENEWAL_SECONDS = 2.0
# A lease that is not renewed for this long is a dead job's. It leaves room for a slow file server.
LEASE_SECONDS = 15.0


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make a folder and hold it, or raise `InputError` if a running job holds it.

    The lock is the system's flock, which ends with its process. A file system that has none gets a lease.
    """
    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(FileLock(folder / "lock", timeout=0, thread_local=False, fallback_to_soft=False))
            except (Timeout, PermissionError):
                raise
            except OSError:  # ENOSYS, ENOLCK, EOPNOTSUPP or another, as the file system chooses
                stack.enter_context(_leased(folder))
        except Timeout:
            raise InputError(f"another job is writing to {folder}. Wait for it, or choose another folder.") from None
        except OSError as error:
            raise StorageError(f"cannot write to {folder}: {error.strerror}. Choose another folder.") from None
        yield


@contextmanager
def _leased(folder: Path) -> Iterator[None]:
    """Hold a file lease-N, and touch it while the job runs. Raises `Timeout` if a running job holds the last one.

    A dead job's lease is succeeded by the next number, so of two jobs that find it, only one can go on. filelock's
    soft locks will not do: they replace a dead job's file by an exchange of names, which NFS and Lustre lack.
    """
    earlier = {int(n): path for path in folder.glob("lease-*") if (n := path.name.removeprefix("lease-")).isdecimal()}
    last = max(earlier, default=0)
    if earlier and _is_renewed(earlier[last]):
        raise Timeout(str(earlier[last]))
    lease, released = folder / f"lease-{last + 1}", Event()
    try:
        lease.touch(exist_ok=False)
    except FileExistsError:
        raise Timeout(str(lease)) from None
    try:
        Thread(target=_renew, args=(lease, released), daemon=True).start()
        for path in earlier.values():
            path.unlink(missing_ok=True)
        yield
    finally:
        released.set()
        lease.unlink(missing_ok=True)


def _renew(lease: Path, released: Event) -> None:
    while not released.wait(RENEWAL_SECONDS):
        with suppress(OSError):  # the file server may be back by the next time
            os.utime(lease)


def _is_renewed(lease: Path) -> bool:
    """Watch a lease until it is renewed, released or overdue. Its age is no guide, since nodes' clocks may differ."""

    def touched() -> int:
        with lease.open("rb") as file:  # NFS refreshes a file's time when it is opened
            return os.fstat(file.fileno()).st_mtime_ns

    with suppress(FileNotFoundError):
        first, deadline = touched(), time.monotonic() + LEASE_SECONDS
        while time.monotonic() < deadline:
            time.sleep(RENEWAL_SECONDS / 4)
            if touched() != first:
                return True
    return False
