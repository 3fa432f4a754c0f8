"""The drop-in's modules import each other in one direction."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import tfrio.compat

ROOT = Path(tfrio.compat.__file__).parent
LAYERS = ["_core", "_basic_ops", "_structures", "_support", "_ops", "_autograph", "_data", "_graph_mode", "_aliasing"]
MODULES = {f"tfrio.compat.{layer}.{path.stem}": path for layer in LAYERS for path in (ROOT / layer).glob("*.py")}


def imported(node):
    """What may be imported when the code runs, inside functions too."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imported(child)


IMPORTS = {module: set(imported(ast.parse(path.read_text()))) for module, path in MODULES.items()}
OWN = {module: names & MODULES.keys() for module, names in IMPORTS.items()}


def layer_of(module):
    return LAYERS.index(module.split(".")[2])


def test_every_folder_is_a_layer():
    assert {path.parent.name for path in ROOT.glob("_*/__init__.py")} == set(LAYERS)


def test_no_layer_imports_a_later_one():
    assert [(module, name) for module in OWN for name in OWN[module] if layer_of(name) > layer_of(module)] == []


def test_there_is_no_circle():
    TopologicalSorter(OWN).prepare()


def test_one_module_knows_the_inside_of_native_datasets():
    inside = ("tfrio._plan", "tfrio._read")
    users = [module for module, names in IMPORTS.items() if any(name.startswith(inside) for name in names)]
    assert users == ["tfrio.compat._data.native"]
