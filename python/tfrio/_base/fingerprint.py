"""A digest of any value that is the same in every process, and that follows functions into their code and captures."""

from __future__ import annotations

import copyreg
import functools
import hashlib
import os
import sys
import sysconfig
import threading
import types
from collections.abc import Callable
from typing import Any

import numpy as np

_LIBRARIES = (sysconfig.get_path("stdlib"), os.path.dirname(os.path.dirname(__file__)), "<frozen")
_BY_NAME = {"getattr", "globals", "vars", "__dict__"}
_ATOMS = (type(None), type(...), bool, int, float, complex, str, range)
#: They hold nothing that a result could follow from.
_STATELESS = (type(threading.Lock()), type(threading.RLock()), types.MemberDescriptorType, types.GetSetDescriptorType)
_CLASS_PLUMBING = {"__dict__", "__weakref__", "__doc__", "__slotnames__", "__firstlineno__", "_abc_impl"}


def fingerprint(value: Any, stand_in: Callable[[Any], Any]) -> bytes:
    """`stand_in` gives what counts of an object, or that object. One that cannot be looked into is a `TypeError`."""
    digest, waiting = hashlib.sha256(), [value]
    # The objects are kept, so that no other takes their ids.
    seen: dict[int, tuple[int, Any]] = {}
    while waiting:
        if type(item := waiting.pop()) in _ATOMS:
            digest.update(f"{item!r};".encode(errors="surrogatepass"))
        elif isinstance(item, bytes | bytearray):
            digest.update(b"%d:%b" % (len(item), bytes(item)))
        elif id(item) in seen:
            digest.update(b"@%d" % seen[id(item)][0])
        else:
            if type(item) is not tuple:  # whether equal tuples are one object is the compiler's choice
                seen[id(item)] = len(seen), item
            parts = _parts(item, stand_in) if (other := stand_in(item)) is item else [other]
            digest.update(f"{type(item).__qualname__} {len(parts)}(".encode())
            waiting += reversed(parts)
    return digest.digest()


def _parts(item: Any, stand_in: Callable[[Any], Any]) -> list[Any]:
    if type(item) in (tuple, list):
        return list(item)
    if type(item) in (dict, types.MappingProxyType):
        return [part for pair in item.items() for part in pair]
    if type(item) in (set, frozenset):
        return sorted(fingerprint(member, stand_in) for member in item)
    if type(item) is np.ndarray:
        return [item.dtype, item.shape, item.tolist() if item.dtype.hasobject else item.tobytes()]
    if isinstance(item, types.FunctionType):
        return _of_function(item)
    if isinstance(item, types.CodeType):
        arguments = item.co_varnames[: item.co_argcount + item.co_kwonlyargcount]
        return [item.co_code, item.co_consts, item.co_names, item.co_argcount, arguments, item.co_exceptiontable]
    if isinstance(item, types.ModuleType):
        # A package may be installed again with other code and the same version.
        file = vars(item).get("__file__") or ""
        installed = os.path.getmtime(file) if _is_of_library(item) and os.path.exists(file) else None
        return [item.__name__, str(vars(item).get("__version__")), installed]
    if isinstance(item, type):
        if _is_of_library(sys.modules.get(item.__module__)):
            return [item.__qualname__, sys.modules[item.__module__]]
        return [item.__bases__, {name: own for name, own in vars(item).items() if name not in _CLASS_PLUMBING}]
    if isinstance(item, types.MethodType):
        return [item.__func__, item.__self__]
    if isinstance(item, property):
        return [item.fget]
    if isinstance(item, functools.cached_property):
        return [item.func]
    if isinstance(item, staticmethod | classmethod | functools._lru_cache_wrapper):
        return [item.__wrapped__]
    return [] if isinstance(item, _STATELESS) else _as_pickled(item)


def _as_pickled(item: Any) -> list[Any]:
    try:
        reduce = copyreg.dispatch_table.get(type(item))
        reduced = reduce(item) if reduce else item.__reduce_ex__(4)
    except Exception as error:
        raise TypeError(f"a {type(item).__qualname__} cannot be looked into") from error
    if isinstance(reduced, str):
        return [reduced]
    return [*reduced[:3], *(list(rest or ()) for rest in reduced[3:5])]


def _of_function(function: types.FunctionType) -> list[Any]:
    cells = [cell.cell_contents for cell in function.__closure__ or () if cell != types.CellType()]
    own = [function.__code__, function.__defaults__, function.__kwdefaults__, cells]
    names, texts = (list(dict.fromkeys(found)) for found in _names_and_texts(function.__code__))
    if _is_in_library(function.__code__.co_filename):
        settings = [found for found in map(function.__globals__.get, names) if type(found) in _ATOMS]
        return [*own, settings, function.__qualname__, sys.modules.get(str(function.__module__).partition(".")[0])]
    own += [list(map(os.environ.get, texts))] if {"environ", "getenv"}.intersection(names) else []
    own += [sys.argv] if "argv" in names else []
    names += texts if _BY_NAME.intersection(names) else []
    used = [function.__globals__.get(name) for name in names]
    # Of the user's own modules, whatever it may name counts, as `config.SIZE` does, also after an import of its own.
    reached, modules = [*cells, *used, *map(sys.modules.get, names)], set()
    for module in reached:
        if isinstance(module, types.ModuleType) and not _is_of_library(module) and module not in modules:
            modules.add(module)
            used += (found := [vars(module).get(name) for name in names])
            reached += found
    return [*own, used, vars(function)]


def _names_and_texts(code: types.CodeType) -> tuple[list[str], list[str]]:
    """The names that it uses, and the strings in it that could be names."""
    names, texts = list(code.co_names), [each for each in code.co_consts if type(each) is str and each.isidentifier()]
    for inner in (_names_and_texts(each) for each in code.co_consts if isinstance(each, types.CodeType)):
        names, texts = names + inner[0], texts + inner[1]
    return names, texts


def _is_in_library(file: str) -> bool:
    return file.startswith(_LIBRARIES) or "/site-packages/" in file or "/dist-packages/" in file


def _is_of_library(module: types.ModuleType | None) -> bool:
    if module is None or module.__name__ == "__main__":
        return False
    file = vars(module).get("__file__")
    return _is_in_library(file) if file else module.__name__ in sys.builtin_module_names
