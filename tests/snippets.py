"""Runs the ```python blocks of a page, top to bottom, as one program."""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[1]
#: These need a framework or a server, so tests/frameworks runs them.
FRAMEWORK_PAGES = ["docs/distributed.md", "docs/frameworks.md", "docs/storage.md"]
_BLOCK = re.compile(r"^( *)```python\n(.*?)^\1```", re.MULTILINE | re.DOTALL)


def program(page):
    """The page's code, each line at its own number so that a traceback points into the page."""
    text, code = (ROOT / page).read_text(encoding="utf-8"), ""
    for block in _BLOCK.finditer(text):
        code += "\n" * (text.count("\n", 0, block.start(2)) - code.count("\n")) + textwrap.dedent(block[2])
    return code


def run_page(page, folder, **environment):
    """Runs the page in an empty folder inside `folder`. It is a file, so that spawned workers can import it."""
    script, work = folder / f"{Path(page).stem}_page.py", folder / "work"
    script.write_text(program(page), encoding="utf-8")
    work.mkdir()
    result = subprocess.run(
        [sys.executable, script], cwd=work, env=os.environ | environment, capture_output=True, text=True, timeout=600
    )
    assert result.returncode == 0, f"{page} failed:\n{result.stderr[-4000:]}"
