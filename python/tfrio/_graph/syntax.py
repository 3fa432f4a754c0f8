"""Rewrites a function so that its control flow calls a module, since Python lets no value take part in an `if`.

With conditions that are not traced, the result does just what the function did. Each statement stays in its own scope
and is written once, so tracing costs the sum of the branches. `tfrio.jit` and the drop-in each add their statements.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from typing import Any

#: The free variable that holds the module.
CONTROL = "_tfrio_"
#: A jump cannot leave a traced branch, so it sets one of these, and what follows it becomes a branch in turn.
RESULT, RETURNED, SKIPS, BROKE = (f"{CONTROL}{name}" for name in ("result", "returned", "skips", "broke"))
#: These start the names of what a running statement keeps for itself.
BRANCH, LOOP, ITEM = (f"{CONTROL}{name}" for name in ("if", "loop", "item"))

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
LOOPS = (ast.For, ast.While)


def within(node: ast.AST, *stops: type) -> Iterator[ast.AST]:
    """`node`, and what it holds outside of other functions and of the bodies of `stops`."""
    yield node
    if not isinstance(node, _SCOPES):
        for child in getattr(node, "orelse", []) if isinstance(node, stops) else ast.iter_child_nodes(node):
            yield from within(child, *stops)


def has(nodes: Sequence[ast.AST], kinds: Any, *stops: type) -> bool:
    return any(isinstance(each, kinds) for node in nodes for each in within(node, *stops))


def bound(node: ast.AST) -> set[str]:
    """The variables that a statement may set or delete."""
    own = {each for outer in within(node) if isinstance(outer, ast.comprehension) for each in ast.walk(outer.target)}
    names = set()
    for each in within(node):
        if isinstance(each, ast.Name) and not isinstance(each.ctx, ast.Load) and each not in own:
            names.add(each.id)
        elif isinstance(each, ast.alias):
            names.add(each.asname or each.name.partition(".")[0])
        elif isinstance(each, ast.FunctionDef | ast.ClassDef | ast.MatchAs | ast.MatchStar) and each.name:
            names.add(each.name)
    return names


def _always_jumps(body: list[ast.stmt]) -> bool:
    last = body[-1] if body else None
    if isinstance(last, ast.If):
        return _always_jumps(last.body) and _always_jumps(last.orelse)
    return isinstance(last, ast.Return | ast.Break | ast.Continue)


def _is_endless(node: ast.stmt) -> bool:
    """Whether only a `return` or an exception leads out of it."""
    is_forever = isinstance(node, ast.While) and isinstance(node.test, ast.Constant) and node.test.value in (True, 1)
    return is_forever and not has(node.body, ast.Break, *LOOPS)  # type: ignore[attr-defined]


def _final(nodes: Sequence[ast.AST]) -> set[str]:
    """The variables that may be read on the way out of `try` and `with`."""
    parts = [part for node in nodes for part in (*getattr(node, "finalbody", ()), *getattr(node, "items", ()))]
    return {each.id for part in parts for each in ast.walk(part) if isinstance(each, ast.Name)}


def code(text: str, place: Any, **parts: Any) -> list[Any]:
    """Statements on the first line of `place`. Each of `parts` replaces the name, or the statement, that is its key."""

    class Filler(ast.NodeTransformer):
        def visit_Expr(self, node: ast.Expr) -> Any:
            value = self.visit(node.value)
            return (value or [ast.Pass()]) if isinstance(value, list) else ast.copy_location(ast.Expr(value), node)

        def visit_Name(self, node: ast.Name) -> Any:
            return parts.get(node.id, node)

    tree = ast.parse(text)
    for node in ast.walk(tree):
        vars(node).update(lineno=place.lineno, end_lineno=place.lineno, col_offset=0, end_col_offset=0)
    body: list[Any] = Filler().visit(tree).body
    return body


def expression(text: str, place: Any, **parts: Any) -> Any:
    return code(text, place, **parts)[0].value


class Jumps:
    """Replaces `return`, `break` and `continue` in the body of one function."""

    def __init__(self) -> None:
        self._loops = 0

    def function(self, node: ast.FunctionDef) -> list[ast.stmt]:
        body = node.body
        ending = [] if isinstance(body[-1], ast.Return) or _is_endless(body[-1]) else code("return None", body[-1])
        start, end = code(f"{RETURNED} = False", body[0]), code(f"return {RESULT}", body[-1])
        return start + self._block(body + ending, None) + end

    def _loop(self, node: ast.For | ast.While, outer: int | None) -> list[ast.stmt]:
        raise NotImplementedError

    def _loop_parts(self, node: ast.For | ast.While, outer: int | None) -> tuple[list[ast.stmt], list[ast.stmt]]:
        """One turn of the newest loop, and what runs after its last. A `for` is left to give its items to `ITEM`."""
        number = self._loops
        returns, broke = has(node.body, ast.Return), has(node.body, ast.Break, *LOOPS) and f"{BROKE}{number}"
        body, orelse = self._block(node.body, number), self._block(node.orelse, outer)
        if isinstance(node, ast.For):
            body = code(f"TARGET = {ITEM}{number}", node, TARGET=node.target) + body
            node.target = ast.copy_location(ast.Name(f"{ITEM}{number}", ast.Store()), node.target)
        turn = self._guarded(code(f"{SKIPS}{number} = False", node) + body, node, returns, broke)
        return turn, orelse and self._guarded(orelse, node, returns, broke)

    def _block(self, body: list[ast.stmt], loop: int | None) -> list[ast.stmt]:
        done: list[ast.stmt] = []
        for number, statement in enumerate(body, 1):
            if isinstance(statement, ast.If) and any(map(_always_jumps, (statement.body, statement.orelse))):
                # What follows a guard clause is its other side, so the two need agree only at their ends.
                (statement.orelse if _always_jumps(statement.body) else statement.body).extend(body[number:])
                return done + self._statement(statement, loop)
            returns, skips = has([statement], ast.Return), has([statement], ast.Break | ast.Continue, *LOOPS)
            done += self._statement(statement, loop)
            if (returns or skips) and body[number:]:
                return done + self._guarded(
                    self._block(body[number:], loop), statement, returns, skips and f"{SKIPS}{loop}"
                )
        return done

    def _guarded(self, body: list[ast.stmt], place: Any, returns: bool, flag: str | bool) -> list[ast.stmt]:
        if flag:
            body = code(f"if {flag}: pass\nelse: BODY", place, BODY=body)
        return code(f"if {RETURNED}: {RETURNED} = True\nelse: BODY", place, BODY=body) if returns else body

    def _statement(self, node: Any, loop: int | None) -> list[ast.stmt]:
        if isinstance(node, ast.Return):
            return code(f"{RESULT} = VALUE; {RETURNED} = True", node, VALUE=node.value or ast.Constant(None))
        if isinstance(node, ast.Break | ast.Continue):
            return code(f"{SKIPS}{loop} = True" + f"; {BROKE}{loop} = True" * isinstance(node, ast.Break), node)
        if isinstance(node, LOOPS):
            return self._loop(node, loop)
        if not isinstance(node, _SCOPES):
            jumps = isinstance(node, ast.Try) and (
                has(node.body, ast.Return),
                has(node.body, ast.Break | ast.Continue, *LOOPS),
            )
            for holder in [node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())]:
                for name in ("body", "orelse", "finalbody"):
                    if getattr(holder, name, None):
                        setattr(holder, name, self._block(getattr(holder, name), loop))
            for handler in (
                node.handlers if jumps and jumps[0] else ()
            ):  # An exception on the way out undoes a `return`.
                handler.body[:0] = code(f"{RETURNED} = False", handler)
            if jumps and node.orelse:
                node.orelse = self._guarded(node.orelse, node, jumps[0], jumps[1] and f"{SKIPS}{loop}")
        return [node]


class Rewriter(ast.NodeTransformer):
    """Rewrites jumps, calls, and the expressions that hold a condition."""

    jumps: type[Jumps]

    def __init__(self) -> None:
        self._branches = 0
        #: Of the present function: the variables that are not its own, and its `_final` ones.
        self._scope: tuple[set[str], set[str]] = set(), set()

    def visit_FunctionDef(self, node: ast.FunctionDef) -> Any:
        own = [each for part in node.body for each in within(part)]
        closing = [part for each in own for part in getattr(each, "finalbody", ())]
        # A jump out of `finally` ends an exception, as no flag can.
        if (
            has(node.body, ast.Yield | ast.YieldFrom)
            or has(closing, ast.Return)
            or has(closing, ast.Break | ast.Continue, *LOOPS)
        ):
            return node
        declared = {name for each in own if isinstance(each, ast.Global | ast.Nonlocal) for name in each.names}
        outer, self._scope = self._scope, (declared, _final(own))
        node.body = self.jumps().function(node)
        self.generic_visit(node)
        self._scope = outer
        return node

    def visit_ClassDef(self, node: ast.AST) -> Any:
        return node

    visit_AsyncFunctionDef = visit_ClassDef

    def _sides(self, node: ast.If) -> dict[str, Any]:
        """The parts of an `if`, rewritten."""
        self.generic_visit(holder := ast.If(ast.Constant(None), node.body, node.orelse))
        return {"TEST": self._condition(node.test), "FIRST": holder.body, "SECOND": holder.orelse}

    def _condition(self, node: ast.expr) -> Any:
        """Only the truth of each operand of `and` and `or` matters here, so their types need not agree."""
        if isinstance(node, ast.BoolOp):
            return self._chain(node, [self._condition(each) for each in node.values])
        return expression(f"{CONTROL}.truth(VALUE)", node, VALUE=self.visit(node))

    def _chain(self, node: ast.BoolOp, values: list[Any]) -> Any:
        if cannot_wait(values[1:]):
            return ast.copy_location(ast.BoolOp(node.op, values), node)
        *earlier, last = values
        for value in reversed(earlier):
            name = "both" if isinstance(node.op, ast.And) else "either"
            last = expression(f"{CONTROL}.{name}(FIRST, lambda: SECOND)", node, FIRST=value, SECOND=last)
        return last

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        return self._chain(node, [self.visit(each) for each in node.values])

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        if not isinstance(node.op, ast.Not):
            return self.generic_visit(node)
        return expression(f"{CONTROL}.negated(VALUE)", node, VALUE=self._condition(node.operand))

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        if cannot_wait([node.body, node.orelse]):
            return self.generic_visit(node)
        parts = {"TEST": self._condition(node.test), "FIRST": self.visit(node.body), "SECOND": self.visit(node.orelse)}
        return expression(f"{CONTROL}.choose(TEST, lambda: FIRST, lambda: SECOND)", node, **parts)

    def visit_Call(self, node: ast.Call) -> Any:
        self.generic_visit(node)
        if not getattr(getattr(node.func, "value", None), "id", "").startswith(CONTROL):
            node.func = expression(f"{CONTROL}.callee(FUNCTION)", node.func, FUNCTION=node.func)
        return node


def cannot_wait(nodes: Sequence[ast.AST]) -> bool:
    """Whether these would mean something else inside a lambda."""
    found = (each for node in nodes for each in ast.walk(node))
    return any(isinstance(each, ast.NamedExpr) or getattr(each, "id", None) == "super" for each in found)
