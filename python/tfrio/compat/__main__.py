"""Runs a program in which `import tensorflow` gives the drop-in."""

from __future__ import annotations

import argparse
import os
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import find_spec, module_from_spec
from types import ModuleType
from typing import Any

from tfrio.compat import install


def _runnable(name: str) -> ModuleSpec | None:
    spec = find_spec(name)
    return find_spec(f"{name}.__main__") if spec and spec.submodule_search_locations is not None else spec


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tfrio.compat", description=__doc__, allow_abbrev=False)
    parser.add_argument("--v1", action="store_true", help="`import tensorflow` means TF1")
    parser.add_argument("-m", action="store_true", help="PROGRAM is a module, and not a script")
    parser.add_argument("program", nargs=argparse.REMAINDER, metavar="PROGRAM ...", help="with its own arguments")
    args = parser.parse_args()
    if not args.program:
        parser.error("name a script, or a module after -m")
    name, sys.argv = args.program[0], args.program
    if not args.m and not os.path.isfile(name):
        parser.error(f"there is no file {name!r}")
    if not args.m and not sys.flags.safe_path:
        sys.path[0] = os.path.dirname(os.path.realpath(name))  # As `python SCRIPT` has it.
    install(args.v1)
    if not args.m:
        module = ModuleType("__main__")
        module.__file__, module.__loader__ = os.path.abspath(name), SourceFileLoader("__main__", os.path.abspath(name))
        code = compile(module.__loader__.get_data(name), module.__file__, "exec", dont_inherit=True)
    elif spec := _runnable(name):
        loader: Any = spec.loader
        module, code, sys.argv[0] = module_from_spec(spec), loader.get_code(spec.name), str(spec.origin)
    else:
        parser.error(f"there is no module {name!r} to run")
    # `runpy` would put this module back when the program's last line is done, under the feet of its threads.
    module.__name__, sys.modules["__main__"] = "__main__", module
    exec(code, vars(module))


if __name__ == "__main__":
    main()
