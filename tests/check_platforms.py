"""Runs the tests on the wheels in `dist/`: `python check_platforms.py [PLATFORM ...] [-- pytest's arguments]`.

It needs micromamba for the Pythons, and Debian's qemu-user for Arm.
"""

import itertools
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
UV = Path(sys.executable).with_name("uv")


class Platform(NamedTuple):
    python: str
    processor: str = "x86_64"
    abi: str = "abi3"
    #: Whether it has the oldest dependencies that `pyproject.toml` allows.
    is_oldest: bool = False


PLATFORMS = {
    "3.11-oldest": Platform("3.11", is_oldest=True),
    "3.12": Platform("3.12"),
    "3.13": Platform("3.13"),
    "3.14": Platform("3.14"),
    "3.14t": Platform("3.14", abi="cp314t"),
    "arm": Platform("3.11", "aarch64"),
}
#: qemu 7.2 ignores memory limits, cannot load the host's libraries, forks slowly, and aborts on a child's threads.
BEYOND_QEMU = [
    "tests/test_limits.py::test_memory_that_runs_out_is_an_error",
    "tests/test_mounts.py",
    "tests/test_process.py::test_a_child_starts_while_threads_keep_entering_python",
    "tests/test_process.py::test_fork_during_and_after_iteration",
]


def run(*command):
    subprocess.run(command, cwd=ROOT, check=True)


def emulated(folder):
    """A script that the tests can start as Python, as can their subprocesses: it becomes `sys.executable`."""
    script, system = folder / "bin/python-qemu", folder / "aarch64-conda-linux-gnu/sysroot"
    script.write_text(f'#!/bin/sh\nexec qemu-aarch64 -L "{system}" -0 "$0" "{folder}/bin/python" "$@"\n')
    script.chmod(0o755)
    return script


def prepared(name):
    platform, folder = PLATFORMS[name], ROOT / "build/platforms" / name
    is_arm, is_free = platform.processor == "aarch64", platform.abi.endswith("t")
    if not folder.exists():
        packages = [f"python{'-freethreading' * is_free}={platform.python}"]
        packages += ["--platform=linux-aarch64", "sysroot_linux-aarch64=2.28"] * is_arm
        run("micromamba", "create", "--quiet", "--yes", "--channel=conda-forge", "--prefix", folder, *packages)
    python = emulated(folder) if is_arm else folder / "bin/python"
    install = [UV, "pip", "install", "--quiet", "--system-certs", "--python", python, "--only-binary=:all:"]
    resolution = f"--resolution={'lowest-direct' if platform.is_oldest else 'highest'}"
    extras = [f"--extra={name}" for name in ("arrow", "images", "storage")]
    run(*install, "--upgrade", resolution, "--requirements=pyproject.toml", *extras)
    [wheel] = (ROOT / "dist").glob(f"*-{platform.abi}-*{platform.processor}.whl")
    run(*install, "pytest", wheel, "--reinstall-package=tfrio")
    return python


def selections(name, arguments):
    """pytest's arguments for each of its runs. qemu leaks 280 kB for each thread, so there each file has a process."""
    if PLATFORMS[name].processor != "aarch64":
        return [arguments]
    left_out = [f"--deselect={tests}" for tests in BEYOND_QEMU]
    files = (str(file.relative_to(ROOT)) for file in sorted(ROOT.glob("tests/**/test_*.py")))
    each = [[file] for file in files if not file.startswith(("tests/frameworks", *BEYOND_QEMU))]
    return [[*left_out, *own] for own in ([arguments] if arguments else each)]


def main():
    words = iter(sys.argv[1:])
    names, arguments, failed = list(itertools.takewhile("--".__ne__, words)), list(words), []
    for name in names or PLATFORMS:
        command = [prepared(name), "-m", "pytest", "--quiet", "--ignore=tests/frameworks"]
        print(f"== {name}", flush=True)
        codes = [subprocess.run([*command, *own], cwd=ROOT).returncode for own in selections(name, arguments)]
        failed += [name] * any(codes)
    sys.exit(f"failed on {failed}" if failed else 0)


if __name__ == "__main__":
    main()
