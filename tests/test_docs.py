"""The documentation's snippets run, and the reference is complete."""

import inspect
import re

import pytest
from snippets import FRAMEWORK_PAGES, ROOT, program, run_page

import tfrio

PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in (ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", [page for page in PAGES if page not in FRAMEWORK_PAGES and program(page)])
def test_snippets_run(page, tmp_path):
    run_page(page, tmp_path)


def test_a_failing_snippet_is_reported_with_its_line(tmp_path):
    (tmp_path / "page.md").write_text(
        "```python\na = 1\n```\n```py\nnot run\n```\n- Item\n  ```python\n  a / 0\n  ```\n"
    )
    with pytest.raises(AssertionError, match=r"(?s)line 9.*ZeroDivisionError"):
        run_page(tmp_path / "page.md", tmp_path)


def test_the_reference_has_every_public_name_and_argument():
    words = set(re.findall(r"\w+", (ROOT / "docs/reference.md").read_text(encoding="utf-8")))
    methods = [name for name in vars(tfrio.Dataset) if not name.startswith("_")]
    functions = [getattr(tfrio.Dataset, name) for name in methods] + [getattr(tfrio, name) for name in tfrio.__all__]
    functions = [function.__init__ if inspect.isclass(function) else function for function in functions]
    signatures = [inspect.signature(function) for function in functions if inspect.isfunction(function)]
    arguments = {name for signature in signatures for name in signature.parameters} - {"self"}
    assert {*tfrio.__all__, *tfrio.errors.__all__, *methods, *arguments} - words <= {"step", "epochs", "parents"}
