"""Writes docs/compat-names.md from the table of names: `python tests/compat/names_page.py`."""

from collections import defaultdict
from pathlib import Path

import tfrio.compat as tf
from tfrio.compat._core import names

PAGE = Path(__file__).parents[2] / names.NAMES_PAGE

INTRODUCTION = """\
# Names in `tfrio.compat`

Every name that [the drop-in](migration.md) supports. Any other raises `AttributeError` at once. `tfrio.compat` and
`tfrio.compat.v1` both answer to all of them; a name in both columns has a signature for each version.

`python tests/compat/names_page.py` generates this page from the code.
"""
INTERNAL = {
    "batching",
    "slices",
    "bound",
    "components",
    "derive",
    "flow",
    "iterate",
    "mapping",
    "type_spec",
    "with_components",
}
INTERNAL |= {"aligned", "concrete", "cursor", "dims", "lengths"}
INTERNAL |= {"concatenated", "expanded", "gathered", "on_values", "stacked"}


def listed(words):
    return ", ".join(f"`{word}`" for word in sorted(words, key=lambda word: (word.lower(), word)))


def render():
    modules = defaultdict(lambda: ([], []))
    for column, table in enumerate((names.V2, names.V1)):
        for name in table:
            module, _, last = f"tf.{name}".rpartition(".")
            modules[module][column].append(last)
    lines = [INTRODUCTION, "## Modules\n", "| Module | TF2 | TF1 |", "|---|---|---|"]
    lines += [f"| `{module}` | {listed(v2)} | {listed(v1)} |" for module, (v2, v1) in sorted(modules.items())]
    lines += ["\n## Classes\n", "| Class | Methods and properties |", "|---|---|"]
    for cls in (tf.data.Dataset, tf.Tensor, tf.SparseTensor, tf.RaggedTensor, tf.TensorArray):
        lines.append(f"| `{cls.__name__}` | {listed({name for name in dir(cls) if name[0] != '_'} - INTERNAL)} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render())
