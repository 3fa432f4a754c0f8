"""How `tfrio.jit` rewrites statements, so that they call `control`."""

from __future__ import annotations

import ast
from typing import Any

from tfrio._graph import syntax
from tfrio._graph.syntax import BRANCH, BROKE, CONTROL, LOOP, RETURNED, SKIPS, bound, cannot_wait, code, expression, has


def _shared(function: ast.FunctionDef) -> set[str]:
    """The variables that one scope sets for another, anywhere within a function."""
    names = {name for each in ast.walk(function) if isinstance(each, ast.Nonlocal) for name in each.names}
    lazy = (each for outer in ast.walk(function) if isinstance(outer, ast.GeneratorExp) for each in ast.walk(outer))
    return names | {each.target.id for each in lazy if isinstance(each, ast.NamedExpr)}


class _Jumps(syntax.Jumps):
    def function(self, node: ast.FunctionDef) -> list[ast.stmt]:
        shared = sorted(_shared(node))  # Only a closure lets a branch watch these.
        cells = code(f"{CONTROL}cells = lambda: [{', '.join(shared)}]", node.body[0]) if shared else []
        *body, end = super().function(node)
        return [*cells, *body, *code(f"{CONTROL}.after_statement()", end), end]

    def _statement(self, node: Any, loop: int | None) -> list[ast.stmt]:
        if isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign | ast.Delete | ast.Expr):
            return [node, *code(f"{CONTROL}.after_statement()", node)]
        return super()._statement(node, loop)

    def _loop(self, node: ast.For | ast.While, outer: int | None) -> list[ast.stmt]:
        self._loops += 1
        skips, broke, run = (f"{name}{self._loops}" for name in (SKIPS, BROKE, LOOP))
        ended = f"{run}.has_ended({RETURNED if has(node.body, ast.Return) else False}, {broke})"
        turn, after = self._loop_parts(node, outer)
        node.body, node.orelse = turn + code(f"while {ended}: break\nelse: continue\nbreak", node), []
        start = code(f"{skips} = {broke} = False; {run} = {CONTROL}.Loop({isinstance(node, ast.While)})", node)
        return [*start, node, *after]


class Rewriter(syntax.Rewriter):
    jumps = _Jumps

    def visit_If(self, node: ast.If) -> Any:
        self._branches += 1
        branch, (declared, final) = f"{BRANCH}{self._branches}", self._scope
        names = sorted(name for name in bound(node) - declared if not name.startswith(LOOP))
        assigned = "".join(
            f"\n {name} = {branch}.get({name!r})\n if not {branch}.has({name!r}): del {name}" for name in names
        )
        text = f"{branch} = {CONTROL}.If(TEST, {names}, {sorted(final)})"
        for side, step in (("FIRST", "switch"), ("SECOND", "close")):
            text += (
                f"\nif {branch}.takes({side == 'FIRST'}): {side}\nif {branch}.is_traced:\n {branch}.{step}(){assigned}"
            )
        return code(text, node, **self._sides(node))

    def visit_Try(self, node: ast.Try) -> Any:
        self.generic_visit(node)
        if node.handlers:
            node.body = code(f"with {CONTROL}.nothing_traced(): BODY", node, BODY=node.body)
        return node

    def visit_With(self, node: ast.With) -> Any:
        calls = [ast.unparse(item.context_expr).partition("(")[0] for item in node.items]
        self.generic_visit(node)
        if {"suppress", "contextlib.suppress"}.intersection(calls):
            node.body = code(f"with {CONTROL}.nothing_traced(): BODY", node, BODY=node.body)
        return node

    def visit_Match(self, node: ast.Match) -> Any:
        self.generic_visit(node)
        patterns = (each for case in node.cases for each in ast.walk(case.pattern))
        if any(isinstance(each, ast.MatchSingleton) and each.value is not None for each in patterns):
            node.subject = expression(f"{CONTROL}.matched(SUBJECT)", node, SUBJECT=node.subject)
        return node

    def visit_Raise(self, node: ast.Raise) -> Any:
        return [*code(f"{CONTROL}.before_raising()", node), self.generic_visit(node)]

    def visit_Assert(self, node: ast.Assert) -> Any:
        node.test = expression(f"{CONTROL}.asserted(TEST)", node, TEST=self._condition(node.test))
        return node

    def visit_Compare(self, node: ast.Compare) -> Any:
        self.generic_visit(node)
        if len(node.ops) == 1:
            text = f"{CONTROL}.COMPARISONS[{type(node.ops[0]).__name__!r}](LEFT, RIGHT)"
            return expression(text, node, LEFT=node.left, RIGHT=node.comparators[0])
        if cannot_wait(node.comparators):
            return node
        links = "".join(f", ({type(each).__name__!r}, lambda: RIGHT{n})" for n, each in enumerate(node.ops))
        rights = {f"RIGHT{n}": right for n, right in enumerate(node.comparators)}
        return expression(f"{CONTROL}.compared(LEFT{links})", node, LEFT=node.left, **rights)
