"""Finds the syntax tree of a function, and compiles a changed one in its place."""

from __future__ import annotations
import __future__

import ast
import copy
import dis
import functools
import itertools
import linecache
import weakref
from collections.abc import Iterator
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, TypeAlias

from tfrio._graph.syntax import CONTROL, Rewriter

Definition: TypeAlias = ast.FunctionDef | ast.Lambda

#: These vary with what surrounds a function, or with the length of its other instructions.
_INCIDENTAL = frozenset({"EXTENDED_ARG", "NOP", "PUSH_NULL", "RESUME", "COPY_FREE_VARS", "NOT_TAKEN"})

#: `None` where the source cannot be found.
_rewritten: weakref.WeakKeyDictionary[CodeType, dict[Any, CodeType | None]] = weakref.WeakKeyDictionary()


def rewritten(function: FunctionType, rewriter: type[Rewriter], control: ModuleType) -> FunctionType:
    """A twin of the function whose control flow calls `control`; or the function itself, if it has no source."""
    old = function.__code__
    known, key = _rewritten.setdefault(old, {}), (old.co_filename, rewriter)  # Code from two files may be equal.
    if key not in known:
        definition = None if CONTROL in old.co_freevars else definition_of(function)
        known[key] = None if definition is None else compiled(rewriter().visit(definition), old, CONTROL)
    if (code := known[key]) is None:
        return function
    cells = dict(zip(old.co_freevars, function.__closure__ or (), strict=True)) | {CONTROL: CellType(control)}
    new = FunctionType(
        code, function.__globals__, None, function.__defaults__, tuple(cells[name] for name in code.co_freevars)
    )
    new.__kwdefaults__ = function.__kwdefaults__
    return new


def definition_of(function: FunctionType) -> Definition | None:
    """A tree that compiles to the function's own code. The file may have changed, and a line may hold two lambdas."""
    code = function.__code__
    text = "".join(linecache.getlines(code.co_filename, function.__globals__))
    for found in _definitions(text).get((code.co_name, code.co_firstlineno), ()):
        try:
            if list(_instructions(compiled(found, code))) == list(_instructions(code)):
                return copy.deepcopy(found)
        except SyntaxError:
            continue
    return None


@functools.lru_cache(maxsize=32)
def _definitions(text: str) -> dict[tuple[str, int], list[Definition]]:
    found: dict[tuple[str, int], list[Definition]] = {}
    try:
        tree = ast.parse(text)
    except (SyntaxError, ValueError):
        return found
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            found.setdefault(
                (node.name, min([node.lineno, *(each.lineno for each in node.decorator_list)])), []
            ).append(node)
        elif isinstance(node, ast.Lambda):
            found.setdefault(("<lambda>", node.lineno), []).append(node)
    return found


def _instructions(code: CodeType) -> Iterator[Any]:
    yield code.co_varnames
    for each in dis.get_instructions(code):
        if isinstance(each.argval, CodeType):
            yield from _instructions(each.argval)
        elif each.opname not in _INCIDENTAL:
            argument = each.argval if isinstance(each.argval, frozenset) else repr(each.argval)
            yield each.opname.replace("METHOD", "ATTR"), None if each.opcode in dis.hasjrel else argument


def compiled(definition: Definition, like: CodeType, *more_free: str) -> CodeType:
    """The code of `definition`, with the free variables, the file and the class of `like`."""
    # Within a class, the function's own name is not bound for it, and private names are changed as they were.
    scopes = like.co_qualname.split(".")
    classes = [name for name, after in itertools.pairwise(scopes) if "<" not in name and after != "<locals>"]
    owner = classes[-1] if classes else "_"
    # Nor does the class's name become a free variable, unless it was one.
    declared = "pass" if owner in like.co_freevars else f"global {owner}"
    module: Any = ast.parse(
        f"def outer({', '.join([*like.co_freevars, *more_free])}):\n {declared}\n class {owner}: pass"
    )
    bare: Any = copy.copy(definition)
    bare.args = copy.copy(bare.args)
    bare.args.defaults, bare.args.kw_defaults, bare.decorator_list = [], [None] * len(bare.args.kwonlyargs), []
    module.body[0].body[1].body = [bare if isinstance(bare, ast.FunctionDef) else ast.Expr(bare)]
    flags = like.co_flags & __future__.annotations.compiler_flag
    code: CodeType = compile(ast.fix_missing_locations(module), like.co_filename, "exec", flags, dont_inherit=True)
    for _ in ("outer", "class", "function"):
        code = [each for each in code.co_consts if isinstance(each, CodeType) and each.co_name != "__annotate__"][-1]
    return code
