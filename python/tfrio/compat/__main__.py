"""Runs a program in which `import tensorflow` gives the drop-in."""

from __future__ import annotations

import argparse
import os
import runpy
import sys

from tfrio.compat import install


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tfrio.compat", description=__doc__, allow_abbrev=False)
    parser.add_argument("--v1", action="store_true", help="`import tensorflow` means TF1")
    parser.add_argument("-m", action="store_true", help="PROGRAM is a module, and not a script")
    parser.add_argument("program", nargs=argparse.REMAINDER, metavar="PROGRAM ...", help="with its own arguments")
    args = parser.parse_args()
    if not args.program:
        parser.error("name a script, or a module after -m")
    name, sys.argv = args.program[0], args.program
    if not args.m and not os.path.exists(name):
        parser.error(f"there is no file {name!r}")
    if not args.m and not sys.flags.safe_path:
        sys.path[0] = os.path.dirname(os.path.realpath(name))  # As `python SCRIPT` has it.
    install(args.v1)
    if args.m:
        runpy.run_module(name, run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(name, run_name="__main__")


if __name__ == "__main__":
    main()
