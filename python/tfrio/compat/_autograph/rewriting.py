"""Rewrites `if`, `while` and `for` so that they call `statements`. Their bodies stay where they are."""

from __future__ import annotations

import ast
import copy
from typing import Any

from tfrio._graph import syntax
from tfrio._graph.syntax import BRANCH, BROKE, CONTROL, ITEM, LOOP, RETURNED, code, expression

_PLAIN = ast.Name | ast.Attribute | ast.Subscript | ast.Constant | ast.Load


def _scope(node: ast.stmt) -> ast.expr:
    """Closures that give a `State` the variables of a statement, and the objects whose items or attributes it sets."""
    names = sorted(name for name in syntax.bound(node) if not name.startswith((BRANCH, LOOP, ITEM)))
    parts = (each for each in syntax.within(node) if isinstance(each, ast.Attribute | ast.Subscript))
    holders = (each.value for each in parts if not isinstance(each.ctx, ast.Load))
    plain = {ast.unparse(each) for each in holders if all(isinstance(part, _PLAIN) for part in ast.walk(each))}
    found: ast.expr = expression(
        f"[lambda: [{', '.join(names)}], {''.join(f'lambda: {each}, ' for each in plain)}]", node
    )
    return found


def _limit(first: ast.stmt) -> ast.expr:
    """The `maximum_iterations` that the first statement of a loop sets."""
    match first:
        case ast.Expr(ast.Call(ast.Attribute(attr="set_loop_options") | ast.Name("set_loop_options"), args, keywords)):
            for value in (*args[2:3], *(each.value for each in keywords if each.arg == "maximum_iterations")):
                return copy.deepcopy(value)
    return ast.Constant(None)


def _end(node: Any) -> tuple[int, int]:
    return node.end_lineno or 0, node.end_col_offset or 0


class _Jumps(syntax.Jumps):
    def function(self, node: ast.FunctionDef) -> list[ast.stmt]:
        changed = {each.target for each in ast.walk(node) if isinstance(each, ast.AugAssign)}
        # A name is set once its value has been worked out.
        set_after = {
            name: getattr(each, "iter", each)
            for each in ast.walk(node)
            if isinstance(each, ast.Assign | ast.For)
            for target in (each.targets if isinstance(each, ast.Assign) else [each.target])
            for name in ast.walk(target)
        }
        names = [(x, type(x.ctx) is ast.Store and x not in changed) for x in ast.walk(node) if isinstance(x, ast.Name)]
        #: From last to first: the place of each use of a variable, whether it only sets it, and its name.
        self._uses = sorted(((_end(set_after.get(x, x) if sets else x), sets, x.id) for x, sets in names), reverse=True)
        return super().function(node)

    def _guarded(self, body: list[ast.stmt], place: Any, returns: bool, flag: str | bool) -> list[ast.stmt]:
        return super()._guarded(code(f"{RETURNED} = False" * returns, place) + body, place, returns, flag)

    def _loop(self, node: ast.For | ast.While, outer: int | None) -> list[ast.stmt]:
        self._loops += 1
        run, broke, limit = f"{LOOP}{self._loops}", f"{BROKE}{self._loops}", _limit(node.body[0])
        stops = [RETURNED] * syntax.has(node.body, ast.Return) + [broke] * syntax.has(
            node.body, ast.Break, *syntax.LOOPS
        )
        is_set = {name: sets for place, sets, name in self._uses if place > _end(node.body[-1])}
        later = [name for name in sorted(syntax.bound(node)) if is_set.get(name) is False]
        node.body, after = self._loop_parts(node, outer)
        node.orelse = []
        text = f"{run} = {CONTROL}.Loop(SCOPE, {stops}, {later}, lambda: LIMIT)"
        start = code(f"{broke} = False; {text}", node, SCOPE=_scope(node), LIMIT=limit)
        if isinstance(node, ast.For):
            node.iter = expression(f"{run}.over(ITEMS)", node, ITEMS=node.iter)
        else:
            test = "".join(f"not {name} and " for name in stops)
            node.test = expression(f"{run}.proceeds({test}TEST)", node, TEST=node.test)
        return [*start, node, *after]


class Rewriter(syntax.Rewriter):
    jumps = _Jumps

    def __init__(self) -> None:
        super().__init__()
        self._assigned: set[str] = set()

    def visit_FunctionDef(self, node: ast.FunctionDef) -> Any:
        self._assigned.update(*map(syntax.bound, node.body))
        return super().visit_FunctionDef(node)

    def visit_Name(self, node: ast.Name) -> Any:
        is_read = isinstance(node.ctx, ast.Load) and node.id in self._assigned
        return expression(f"{CONTROL}.defined(NAME)", node, NAME=node) if is_read else node

    def visit_MatchValue(self, node: ast.pattern) -> Any:
        return node

    visit_MatchClass = visit_MatchMapping = visit_MatchValue

    def visit_If(self, node: ast.If) -> Any:
        self._branches += 1
        run, (declared, final) = f"{BRANCH}{self._branches}", self._scope
        text = f"{run} = {CONTROL}.If(TEST, SCOPE, {sorted(declared | final)})"
        text += f"\nif {run}.takes(True): FIRST\nif {run}.takes(False): SECOND\n{run}.close()"
        return code(text, node, SCOPE=_scope(node), **self._sides(node))

    def visit_Compare(self, node: ast.Compare) -> Any:
        """Makes an `and` of `a < b < c`, which computes `b` once."""
        if len(node.ops) == 1 or syntax.cannot_wait(node.comparators):
            return self.generic_visit(node)
        left, right = (expression(f"{CONTROL}{name}", node) for name in ("left", "right"))
        one, rest = ast.Compare(left, node.ops[:1], [right]), ast.Compare(right, node.ops[1:], node.comparators[1:])
        ast.copy_location(rest, node)
        text = f"(lambda {left.id}, {right.id}: ONE and REST)(LEFT, RIGHT)"
        return self.generic_visit(expression(text, node, ONE=one, REST=rest, LEFT=node.left, RIGHT=node.comparators[0]))
