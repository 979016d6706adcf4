import fcntl
import itertools
import os
import signal

import pytest
from harness import BUILD, TORCH_PYTHON, Recording, vramscope
from page_harness import Pages, launch_chromium

# PoCL compiles each kernel once for all the tests, and never into the user's own cache.
os.environ["POCL_CACHE_DIR"] = str(BUILD / "pocl-cache")

# A background job or nohup hands these down as ignored, and the tests' programs would inherit that.
for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGTERM):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)
signal.pthread_sigmask(signal.SIG_SETMASK, [])


def pytest_runtest_setup(item):
    if item.get_closest_marker("torch") and not TORCH_PYTHON.exists():
        pytest.skip("PyTorch is not installed; `make test-full` does that")


@pytest.fixture
def record(tmp_path):
    """Runs a command under `vramscope run`, in a new folder, and expects this exit status."""
    numbers = itertools.count()

    def record(*command, flags=(), status=0, **options):
        folder = tmp_path / f"trace{next(numbers)}"
        result = vramscope("run", "-o", folder, *flags, "--", *command, **options)
        assert result.returncode == status, result.stdout + result.stderr
        return Recording(folder, result)

    return record


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """Makes a folder once for all of pytest's workers."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def once(name, make):
        with (base / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (base / name).exists():
                make(base / "unfinished" / name)
                (base / "unfinished" / name).rename(base / name)
        return base / name

    return once


@pytest.fixture(scope="module")
def chromium():
    yield from launch_chromium()


@pytest.fixture
def open_page(chromium, tmp_path):
    """Writes the HTML report of some inputs, and opens it."""
    pages = Pages(chromium, tmp_path)
    yield pages
    pages.close()
