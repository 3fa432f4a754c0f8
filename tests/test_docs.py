"""The documentation's snippets run, and the reference is complete."""

import ast
import inspect
import itertools
import pkgutil
import re

import pytest
from snippets import FRAMEWORK_PAGES, ROOT, program, run_page

import tfrio

PAGES = ["README.md", *sorted(path.relative_to(ROOT).as_posix() for path in (ROOT / "docs").rglob("*.md"))]
REFERENCE = "\n".join(path.read_text(encoding="utf-8") for path in sorted((ROOT / "docs/reference").glob("*.md")))
#: Each name that has a `:::` directive, and that directive's options.
SHOWN = dict(re.findall(r"^::: (\S+)\n((?: .*\n)*)", REFERENCE, re.MULTILINE))
#: Only tfrio makes these, so the arguments of their constructors are not public.
MADE_BY_TFRIO = {"Dataset", "Iterator", "TorchIterator"}


@pytest.mark.parametrize("page", [page for page in PAGES if page not in FRAMEWORK_PAGES and program(page)])
def test_snippets_run(page, tmp_path):
    run_page(page, tmp_path)


def test_a_failing_snippet_is_reported_with_its_line(tmp_path):
    (tmp_path / "page.md").write_text(
        "```python\na = 1\n```\n```py\nnot run\n```\n- Item\n  ```python\n  a / 0\n  ```\n"
    )
    with pytest.raises(AssertionError, match=r"(?s)line 9.*ZeroDivisionError"):
        run_page(tmp_path / "page.md", tmp_path)


def source_of(module):
    """The statements of a module, which is not imported since it may need a framework."""
    return ast.parse((ROOT / "python" / f"{module.replace('.', '/')}.py").read_text(encoding="utf-8")).body


def check_docstring(name, docstring, arguments):
    assert docstring and docstring.splitlines()[0].endswith("."), (
        f"{name} needs a docstring that starts with a sentence"
    )
    for argument in set(arguments) - {"self"}:
        assert re.search(rf"^ +\**{argument}:|`{argument}`", docstring, re.MULTILINE), f"{name} omits {argument}"


def check_object(name, value):
    is_made = inspect.isclass(value) and value.__name__ in MADE_BY_TFRIO
    has_arguments = callable(value) and not is_made
    check_docstring(name, value.__doc__, inspect.signature(value).parameters if has_arguments else ())


def methods_of(owner):
    """The public methods and properties that tfrio has given a class."""
    bases = [base for base in owner.__mro__ if base.__module__.startswith("tfrio")]
    return {name for base in bases for name in vars(base) if not name.startswith("_")} - {
        *getattr(owner, "_fields", ())
    }


@pytest.mark.parametrize("name", sorted(set(tfrio.__all__) - {"errors"}))
def test_each_public_name_is_in_the_reference_and_describes_its_arguments(name):
    if callable(value := getattr(tfrio, name)):
        assert f"tfrio.{name}" in SHOWN
        check_object(name, value)
    else:  # A constant has no docstring of its own.
        assert "tfrio" in SHOWN and re.search(rf"`{name}`|^ +{name} \(", tfrio.__doc__, re.MULTILINE)


@pytest.mark.parametrize(
    "name",
    [
        *("Dataset", "Iterator", "RecordSource", "TFRecordWriter", "ShardedWriter", "TFRecordOptions"),
        *("SparseArray", "RaggedArray", "ArraySpec"),
    ],
)
def test_each_method_is_in_the_reference_and_describes_its_arguments(name):
    owner, options = getattr(tfrio, name), SHOWN[f"tfrio.{name}"]
    for method in methods_of(owner) - {"next"}:  # which is `__next__` by another name
        if inspect.ismemberdescriptor(value := getattr(owner, method)):
            assert f"{method}:" in owner.__doc__
            continue
        is_member = " members:" not in options or method in re.findall(r"\w+", options)
        assert is_member or f"tfrio.{name}.{method}" in SHOWN, f"{name}.{method} is not in docs/reference"
        check_object(f"{name}.{method}", value)


@pytest.mark.parametrize("module", ["tfrio.errors", "tfrio.ops", "tfrio.ray", "tfrio.torch"])
def test_each_name_of_a_submodule_is_in_the_reference_and_describes_its_arguments(module):
    statements = source_of(module)
    definitions = {node.name: node for node in statements if isinstance(node, ast.ClassDef | ast.FunctionDef)}
    (names,) = (node.value for node in statements if ast.unparse(node).startswith("__all__ ="))
    for name in ast.literal_eval(names):
        assert " members:" not in SHOWN[module] or f"{module}.{name}" in SHOWN, f"{name} is not in docs/reference"
        node = definitions[name]
        parts = [] if name in MADE_BY_TFRIO else node.body
        functions = [part for part in parts if getattr(part, "name", "") == "__init__"]
        functions += [node] if isinstance(node, ast.FunctionDef) else []
        arguments = [each.arg for one in functions for each in ast.walk(one.args) if isinstance(each, ast.arg)]
        check_docstring(name, ast.get_docstring(node), arguments)


def test_each_protobuf_class_is_in_the_reference_and_described():
    pairs = itertools.pairwise(source_of("tfrio._schema.protos"))
    described = {ast.unparse(first).split()[0] for first, second in pairs if ast.unparse(second)[0] in "'\""}
    for name in tfrio._MESSAGES:
        assert f"heading: tfrio.{name}\n" in SHOWN[f"tfrio._schema.protos.{name}"] and name in described


@pytest.mark.parametrize("name", ["_read.stats.Stats", "_read.stats.StageStats", "_read.tfds_dataset.DatasetInfo"])
def test_each_class_that_is_only_returned_is_in_the_reference_and_describes_its_fields(name):
    assert f"tfrio.{name}" in SHOWN
    check_object(name, pkgutil.resolve_name(f"tfrio.{name}"))
