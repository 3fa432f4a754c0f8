"""Each layer uses only those before it, and no modules use each other in a circle."""

import ast
import graphlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent

# Names on one line may use each other.
PYTHON_LAYERS = [
    "_native errors _base",
    "_storage",
    "_schema",
    "_graph",
    "_plan",
    "_read _write",
    "_interop",
    "__init__",
    "ops",
    "torch ray cli compat __main__",
]
# Every other module of the core comes before these.
RUST_LAYERS = ["source write", "example", "kernels", "parse", "graph", "runtime", "records", "pipeline", "lib"]


def ranks(layers):
    return {name: rank for rank, line in enumerate(layers) for name in line.split()}


def require_none(faults):
    if faults := sorted(set(faults)):
        pytest.fail("\n".join(faults), pytrace=False)


def circles(uses):
    graph = {}
    for user, used in sorted(uses):
        if user != used:
            graph.setdefault(used, []).append(user)
    while True:
        try:
            return graphlib.TopologicalSorter(graph).prepare()
        except graphlib.CycleError as error:
            circle = error.args[1]
        yield "a circle: " + " -> ".join(circle)
        graph[circle[1]].remove(circle[0])


# Python


def imported(node, package):
    """The dotted names that a piece of code imports when it runs."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        start = package[: len(package) + 1 - node.level] if node.level else ()
        yield from (".".join(filter(None, [*start, node.module, alias.name])) for alias in node.names)
    elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("import_module"):
        yield from (name.value for name in node.args[:1] if isinstance(name, ast.Constant))
    only_types = isinstance(node, ast.If) and ast.unparse(node.test).removeprefix("typing.") == "TYPE_CHECKING"
    for child in node.orelse if only_types else ast.iter_child_nodes(node):
        yield from imported(child, package)


@pytest.fixture(scope="module")
def python_imports():
    """Pairs of a module and one that it imports, which may be another library's."""
    files = [path.relative_to(ROOT / "python") for path in (ROOT / "python").rglob("*.py")]
    modules = {".".join(file.with_suffix("").parts).removesuffix(".__init__"): file for file in files}
    pairs = set()
    for module, file in modules.items():
        for name in imported(ast.parse((ROOT / "python" / file).read_bytes()), file.parent.parts):
            while "." in name and name not in modules and name != "tfrio._native":
                name = name.rpartition(".")[0]
            pairs.add((module, name))
    return pairs


def test_python_imports_go_one_way(python_imports):
    def rank(module):
        return ranks(PYTHON_LAYERS)[f"{module}.__init__".split(".")[1]]

    ours = [(user, used) for user, used in python_imports if used.split(".")[0] == "tfrio"]
    require_none(f"{user} imports {used}, of a later layer" for user, used in ours if rank(used) > rank(user))


def test_python_has_no_circle(python_imports):
    require_none(circles(python_imports))


def test_only_storage_imports_fsspec(python_imports):
    users = [user for user, used in python_imports if used == "fsspec"]
    require_none(f"{user} imports fsspec" for user in users if not user.startswith("tfrio._storage."))


# Rust

NOT_CODE = r"""//[^\n]*|/\*.*?\*/|\br(#*)".*?"\1|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'"""
USE = r"(\bpub(?:\([^)]*\))?\s+)?\buse\s+([^;<]+);"
ITEM = r"(?m)^(?! ).*\b(?:struct|enum|union|trait|type|fn|const|static|macro_rules!)"


def without_tests(code):
    while start := re.search(r"#\[cfg\((all\()?test\b", code):
        depth = 0
        for mark in re.compile(r"[{};]").finditer(code, start.end()):
            depth += {"{": 1, "}": -1, ";": 0}[mark[0]]
            if depth <= 0:
                break
        code = code[: start.start()] + code[mark.end() :]
    return code


def paths_of(tree):
    """`a::{b, c as d}` gives `b` for the path `a::b`, and `d` for `a::c`."""
    groups, path = [[]], []
    for word in re.findall(r"\bas\s+\w+|\w+|[{},*]", tree + ","):
        if word == "{":
            groups.append(groups[-1] + path)
            path = []
        elif word in ",}":
            if path:
                alias = path.pop().split()[1] if path[-1].startswith(("as ", "as\n")) else None
                whole = groups[-1] + ([] if path == ["self"] else path)
                yield alias or whole[-1], whole
            groups, path = groups[:-1] if word == "}" else groups, []
        else:
            path.append(word)


class Crate:
    """A module is a tuple of names, and has a file of its own."""

    def __init__(self, name):
        self.files, self.code, self.uses = {}, {}, {}
        self.read(ROOT / "rust" / name / "src", ())

    def read(self, source, module):
        names = ["/".join(module) + ending for ending in (".rs", "/mod.rs")] if module else ["lib.rs"]
        file = next(source / name for name in names if (source / name).exists())
        code = without_tests(re.sub(NOT_CODE, " ", file.read_text(), flags=re.DOTALL))
        self.files[module], self.code[module] = str(file.relative_to(ROOT)), re.sub(USE, "", code)
        self.uses[module] = [(bool(pub), *use) for pub, tree in re.findall(USE, code) for use in paths_of(tree)]
        for child in re.findall(r"\bmod (\w+);", code):
            self.read(source, (*module, child))

    def definer(self, module, path, seen=()):
        """The module that defines what `path` means in `module`, or `None` for a module or another crate's item."""
        if not path or (module, path[0]) in seen:
            return None
        (first, *rest), seen = path, (*seen, (module, path[0]))
        steps = {"crate": (), "super": module[:-1], "self": module}
        if (inner := steps.get(first, (*module, first))) in self.files and (rest or first in steps):
            return self.definer(inner, rest, seen)
        if first == "*" or re.search(rf"{ITEM}\s+{first}\b", self.code[module]):
            return module
        named = [whole + rest for _, name, whole in self.uses[module] if name == first]
        globbed = [whole[:-1] + path for _, name, whole in self.uses[module] if name == "*"]
        found = (self.definer(module, each, seen) for each in named or globbed)
        return next((each for each in found if each is not None), None)

    def references(self):
        """Each module with a path that it uses and the module that defines that. A mere re-export is no use."""
        for module, code in self.code.items():
            written = [path.split("::") for path in set(re.findall(r"(?<![\w.])(?<!::)\w+(?:::\w+)*", code))]
            exported = {name for public, name, _ in self.uses[module] if public}
            private = [path for public, _, path in self.uses[module] if not public]
            for path in private + [it for it in written if it[1:] or it[0] in exported]:
                if (used := self.definer(module, path)) not in (None, module):
                    yield module, "::".join(path), used


def test_the_core_uses_go_one_way():
    def rank(module):
        return ranks(RUST_LAYERS).get((*module, "lib")[0], -1)

    core = Crate("core")
    exports = [(user, "::".join(it), core.definer(user, it)) for user in core.uses for _, _, it in core.uses[user]]
    require_none(
        f"{core.files[user]} uses {path}, from {core.files[used]} of a later layer"
        for user, path, used in [*core.references(), *exports]
        if used is not None and rank(used) > rank(user)
    )


@pytest.mark.parametrize("name", ["core", "image", "bindings"])
def test_rust_has_no_circle(name):
    crate = Crate(name)
    require_none(circles({(crate.files[user], crate.files[used]) for user, _, used in crate.references()}))
