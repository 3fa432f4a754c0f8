"""Finds the syntax tree of a function, and compiles a changed one in its place."""

from __future__ import annotations

import __future__

import ast
import copy
import dis
import functools
import linecache
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any, TypeAlias

Definition: TypeAlias = ast.FunctionDef | ast.Lambda

#: These vary with what surrounds a function, or with the length of its other instructions.
_INCIDENTAL = frozenset({"EXTENDED_ARG", "NOP", "PUSH_NULL", "RESUME", "COPY_FREE_VARS", "NOT_TAKEN"})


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
            found.setdefault((node.name, min(each.lineno for each in [node, *node.decorator_list])), []).append(node)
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
    classes = [name for name, after in zip(scopes, scopes[1:], strict=False) if "<" not in name and after != "<locals>"]
    module: Any = ast.parse(
        f"def outer({', '.join([*like.co_freevars, *more_free])}):\n class {[*['_'], *classes][-1]}: pass"
    )
    bare = copy.copy(definition)
    bare.args = ast.arguments(**vars(bare.args) | {"defaults": [], "kw_defaults": [None] * len(bare.args.kwonlyargs)})
    if isinstance(bare, ast.FunctionDef):
        bare.decorator_list = []
    module.body[0].body[0].body = [bare if isinstance(bare, ast.FunctionDef) else ast.Expr(bare)]
    module.body[0].body.insert(0, ast.Global([module.body[0].body[0].name]))
    if module.body[0].body[1].name in like.co_freevars:
        del module.body[0].body[0]
    flags = like.co_flags & __future__.annotations.compiler_flag
    code: CodeType = compile(ast.fix_missing_locations(module), like.co_filename, "exec", flags, dont_inherit=True)
    for _ in ("outer", "class", "function"):
        code = [each for each in code.co_consts if isinstance(each, CodeType) and each.co_name != "__annotate__"][-1]
    return code
