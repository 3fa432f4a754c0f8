"""Rewrites a function so that its control flow calls `control`, since Python lets no value take part in an `if`.

With conditions that are not traced, the result does just what the function did. Each statement stays in its own scope
and is written once, so tracing costs the sum of the branches.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from typing import Any

from tfrio._graph.source import Definition

#: The free variable that holds the module `control`.
CONTROL = "_tfrio_"
#: A jump cannot leave a traced branch, so it sets one of these, and what follows it becomes a branch in turn.
RESULT, RETURNED, SKIPS, BROKE = (f"{CONTROL}{name}" for name in ("result", "returned", "skips", "broke"))
_LOOP = f"{CONTROL}loop"

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_LOOPS = (ast.For, ast.While)


def rewritten(definition: Definition) -> Definition:
    found: Definition = _Rewriter().visit(definition)
    return found


def _within(node: ast.AST, *stops: type) -> Iterator[ast.AST]:
    """`node`, and what it holds outside of other functions and of the bodies of `stops`."""
    yield node
    if not isinstance(node, _SCOPES):
        for child in getattr(node, "orelse", []) if isinstance(node, stops) else ast.iter_child_nodes(node):
            yield from _within(child, *stops)


def _has(nodes: Sequence[ast.AST], kinds: Any, *stops: type) -> bool:
    return any(isinstance(each, kinds) for node in nodes for each in _within(node, *stops))


def _bound(node: ast.AST) -> set[str]:
    """The variables that a statement may set or delete."""
    own = {each for outer in _within(node) if isinstance(outer, ast.comprehension) for each in ast.walk(outer.target)}
    names = set()
    for each in _within(node):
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


def _shared(function: ast.FunctionDef) -> set[str]:
    """The variables that one scope sets for another, anywhere within a function."""
    names = {name for each in ast.walk(function) if isinstance(each, ast.Nonlocal) for name in each.names}
    lazy = (each for outer in ast.walk(function) if isinstance(outer, ast.GeneratorExp) for each in ast.walk(outer))
    return names | {each.target.id for each in lazy if isinstance(each, ast.NamedExpr)}


def _final(nodes: Sequence[ast.AST]) -> set[str]:
    """The variables that may be read on the way out of `try` and `with`."""
    parts = [part for node in nodes for part in (*getattr(node, "finalbody", ()), *getattr(node, "items", ()))]
    return {each.id for part in parts for each in ast.walk(part) if isinstance(each, ast.Name)}


def _code(text: str, place: Any, **parts: Any) -> list[Any]:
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


def _expression(text: str, place: Any, **parts: Any) -> Any:
    return _code(text, place, **parts)[0].value


class _Jumps:
    """Replaces `return`, `break` and `continue` in the body of one function."""

    def __init__(self) -> None:
        self._loops = 0

    def function(self, body: list[ast.stmt], shared: set[str]) -> list[ast.stmt]:
        ending = [] if isinstance(body[-1], ast.Return) else _code("return None", body[-1])
        start = _code(f"{RETURNED} = False", body[0])
        if shared:  # Only a closure lets a branch watch these.
            start += _code(f"{CONTROL}cells = lambda: [{', '.join(sorted(shared))}]", body[0])
        end = _code(f"{CONTROL}.after_statement(); return {RESULT}", body[-1])
        return start + self._block(body + ending, None) + end

    def _block(self, body: list[ast.stmt], loop: int | None) -> list[ast.stmt]:
        done: list[ast.stmt] = []
        for number, statement in enumerate(body, 1):
            if isinstance(statement, ast.If) and any(map(_always_jumps, (statement.body, statement.orelse))):
                # What follows a guard clause is its other side, so the two need agree only at their ends.
                (statement.orelse if _always_jumps(statement.body) else statement.body).extend(body[number:])
                return done + self._statement(statement, loop)
            returns, skips = _has([statement], ast.Return), _has([statement], ast.Break | ast.Continue, *_LOOPS)
            done += self._statement(statement, loop)
            if (returns or skips) and body[number:]:
                return done + self._guarded(
                    self._block(body[number:], loop), statement, returns, skips and f"{SKIPS}{loop}"
                )
        return done

    def _guarded(self, body: list[ast.stmt], place: Any, returns: bool, flag: str | bool) -> list[ast.stmt]:
        if flag:
            body = _code(f"if {flag}: pass\nelse: BODY", place, BODY=body)
        return _code(f"if {RETURNED}: {RETURNED} = True\nelse: BODY", place, BODY=body) if returns else body

    def _statement(self, node: Any, loop: int | None) -> list[ast.stmt]:
        if isinstance(node, ast.Return):
            return _code(f"{RESULT} = VALUE; {RETURNED} = True", node, VALUE=node.value or ast.Constant(None))
        if isinstance(node, ast.Break | ast.Continue):
            return _code(f"{SKIPS}{loop} = True" + f"; {BROKE}{loop} = True" * isinstance(node, ast.Break), node)
        if isinstance(node, _LOOPS):
            return self._loop(node, loop)
        if isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign | ast.Delete | ast.Expr):
            return [node, *_code(f"{CONTROL}.after_statement()", node)]
        if not isinstance(node, _SCOPES):
            jumps = isinstance(node, ast.Try) and (
                _has(node.body, ast.Return),
                _has(node.body, ast.Break | ast.Continue, *_LOOPS),
            )
            for holder in [node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())]:
                for name in ("body", "orelse", "finalbody"):
                    if getattr(holder, name, None):
                        setattr(holder, name, self._block(getattr(holder, name), loop))
            if jumps and node.orelse:
                node.orelse = self._guarded(node.orelse, node, jumps[0], jumps[1] and f"{SKIPS}{loop}")
        return [node]

    def _loop(self, node: ast.For | ast.While, outer: int | None) -> list[ast.stmt]:
        self._loops += 1
        skips, broke, item, run = (f"{name}{self._loops}" for name in (SKIPS, BROKE, f"{CONTROL}item", _LOOP))
        returns, breaks = _has(node.body, ast.Return), _has(node.body, ast.Break, *_LOOPS)
        body, orelse = self._block(node.body, self._loops), self._block(node.orelse, outer)
        if isinstance(node, ast.For):
            body = _code(f"TARGET = {item}", node, TARGET=node.target) + body
            node.target = ast.copy_location(ast.Name(item, ast.Store()), node.target)
        turn = self._guarded(_code(f"{skips} = False", node) + body, node, returns, breaks and broke)
        ended = f"{run}.has_ended({RETURNED if returns else False}, {broke})"
        node.body, node.orelse = turn + _code(f"while {ended}: break\nelse: continue\nbreak", node), []
        return [
            *_code(f"{skips} = {broke} = False; {run} = {CONTROL}.Loop({isinstance(node, ast.While)})", node),
            node,
            *(orelse and self._guarded(orelse, node, returns, breaks and broke)),
        ]


class _Rewriter(ast.NodeTransformer):
    def __init__(self) -> None:
        self._branches = 0
        #: Of the present function: the variables that are not its own, and its `_final` ones.
        self._scope: tuple[set[str], set[str]] = set(), set()

    def visit_FunctionDef(self, node: ast.FunctionDef) -> Any:
        if _has(node.body, ast.Yield | ast.YieldFrom):
            return node
        own = [each for part in node.body for each in _within(part)]
        declared = {name for each in own if isinstance(each, ast.Global | ast.Nonlocal) for name in each.names}
        outer, self._scope = self._scope, (declared, _final(own))
        node.body = _Jumps().function(node.body, _shared(node))
        self.generic_visit(node)
        self._scope = outer
        return node

    def visit_ClassDef(self, node: ast.AST) -> Any:
        return node

    visit_AsyncFunctionDef = visit_ClassDef

    def visit_If(self, node: ast.If) -> Any:
        self._branches += 1
        branch, (declared, final) = f"{CONTROL}if{self._branches}", self._scope
        names = sorted(name for name in _bound(node) - declared if not name.startswith(_LOOP))
        test = self._condition(node.test)
        first, second = (
            [each for part in side for each in self._statements(part)] for side in (node.body, node.orelse)
        )
        assigned = "".join(
            f"\n {name} = {branch}.get({name!r})\n if not {branch}.has({name!r}): del {name}" for name in names
        )
        text = f"{branch} = {CONTROL}.If(TEST, {names}, {sorted(final)})"
        for side, step in (("FIRST", "switch"), ("SECOND", "close")):
            text += (
                f"\nif {branch}.takes({side == 'FIRST'}): {side}\nif {branch}.is_traced:\n {branch}.{step}(){assigned}"
            )
        return _code(text, node, TEST=test, FIRST=first, SECOND=second)

    def _statements(self, node: ast.stmt) -> list[ast.stmt]:
        found = self.visit(node)
        return found if isinstance(found, list) else [found]

    def visit_Try(self, node: ast.Try) -> Any:
        self.generic_visit(node)
        if node.handlers:
            node.body = _code(f"with {CONTROL}.nothing_traced(): BODY", node, BODY=node.body)
        return node

    def visit_Match(self, node: ast.Match) -> Any:
        self.generic_visit(node)
        patterns = (each for case in node.cases for each in ast.walk(case.pattern))
        if any(isinstance(each, ast.MatchSingleton) and each.value is not None for each in patterns):
            node.subject = _expression(f"{CONTROL}.matched(SUBJECT)", node, SUBJECT=node.subject)
        return node

    def visit_Raise(self, node: ast.Raise) -> Any:
        return [*_code(f"{CONTROL}.before_raising()", node), self.generic_visit(node)]

    def visit_Assert(self, node: ast.Assert) -> Any:
        node.test = _expression(f"{CONTROL}.asserted(TEST)", node, TEST=self._condition(node.test))
        return node

    def _condition(self, node: ast.expr) -> Any:
        """Only the truth of each operand of `and` and `or` matters here, so their types need not agree."""
        if isinstance(node, ast.BoolOp):
            return self._chain(node, [self._condition(each) for each in node.values])
        return _expression(f"{CONTROL}.truth(VALUE)", node, VALUE=self.visit(node))

    def _chain(self, node: ast.BoolOp, values: list[Any]) -> Any:
        if _cannot_wait(values[1:]):
            return ast.copy_location(ast.BoolOp(node.op, values), node)
        *earlier, last = values
        for value in reversed(earlier):
            name = "both" if isinstance(node.op, ast.And) else "either"
            last = _expression(f"{CONTROL}.{name}(FIRST, lambda: SECOND)", node, FIRST=value, SECOND=last)
        return last

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        return self._chain(node, [self.visit(each) for each in node.values])

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        if not isinstance(node.op, ast.Not):
            return self.generic_visit(node)
        return _expression(f"{CONTROL}.negated(VALUE)", node, VALUE=self._condition(node.operand))

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        if _cannot_wait([node.body, node.orelse]):
            return self.generic_visit(node)
        parts = {"TEST": self._condition(node.test), "FIRST": self.visit(node.body), "SECOND": self.visit(node.orelse)}
        return _expression(f"{CONTROL}.choose(TEST, lambda: FIRST, lambda: SECOND)", node, **parts)

    def visit_Compare(self, node: ast.Compare) -> Any:
        self.generic_visit(node)
        if len(node.ops) == 1:
            text = f"{CONTROL}.COMPARISONS[{type(node.ops[0]).__name__!r}](LEFT, RIGHT)"
            return _expression(text, node, LEFT=node.left, RIGHT=node.comparators[0])
        if _cannot_wait(node.comparators):
            return node
        links = "".join(f", ({type(each).__name__!r}, lambda: RIGHT{n})" for n, each in enumerate(node.ops))
        rights = {f"RIGHT{n}": right for n, right in enumerate(node.comparators)}
        return _expression(f"{CONTROL}.compared(LEFT{links})", node, LEFT=node.left, **rights)

    def visit_Call(self, node: ast.Call) -> Any:
        self.generic_visit(node)
        if not getattr(getattr(node.func, "value", None), "id", "").startswith(CONTROL):
            node.func = _expression(f"{CONTROL}.callee(FUNCTION)", node.func, FUNCTION=node.func)
        return node


def _cannot_wait(nodes: Sequence[ast.AST]) -> bool:
    """Whether these would mean something else inside a lambda."""
    found = (each for node in nodes for each in ast.walk(node))
    return any(isinstance(each, ast.NamedExpr) or getattr(each, "id", None) == "super" for each in found)
