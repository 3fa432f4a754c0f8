"""`tf.app.run` and `tf.flags`, on argparse."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NoReturn

from tfrio.compat._core.names import export

_TRUTH_VALUES = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}


def _publish(*names: str) -> Callable[[Any], Any]:
    return export(v1=" ".join(f"{module}.{name}" for module in ("flags", "app.flags") for name in names))


class FlagValues:
    """The flags as attributes. The command line is read when the first is asked for."""

    def __init__(self) -> None:
        self._parser = argparse.ArgumentParser(allow_abbrev=False)
        self._actions: dict[str, argparse.Action] = {}
        self._parsed: argparse.Namespace | None = None
        self._argv = sys.argv

    def define(self, name: str, help: str, **details: Any) -> None:
        self._actions[name] = self._parser.add_argument(f"--{name}", dest=name, help=help.replace("%", "%%"), **details)
        self._parsed = None

    def __call__(self, argv: list[str], known_only: bool = False) -> list[str]:
        """Reads `argv`, and gives the program's name and the arguments that are not flags."""
        self._argv = argv
        self._parsed, rest = self._parser.parse_known_args(self._with_explicit_booleans(argv[1:]))
        if not known_only and (unknown := [word for word in rest if word.startswith("--") and word != "--"]):
            raise ValueError(f"Unknown command line flag {unknown[0]!r}")
        return [*argv[:1], *rest]

    def _with_explicit_booleans(self, words: list[str]) -> list[str]:
        """Keeps a bare boolean flag from taking the word after it, unless that is a truth value."""
        booleans = {f"--{name}" for name, action in self._actions.items() if action.type is _boolean}
        return [
            f"{word}=true" if word in booleans and following.lower() not in _TRUTH_VALUES else word
            for word, following in pairwise([*words, ""])
        ]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._actions:
            raise AttributeError(name)
        if self._parsed is None:
            self(self._argv, known_only=True)
        return getattr(self._parsed, name)

    def flag_values_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._actions}


FLAGS = _publish("FLAGS")(FlagValues())


def _definer(convert: Callable[[str], Any]) -> Callable[..., None]:
    def define(name: str, default: Any, help: str = "", *, required: bool = False) -> None:
        FLAGS.define(name, help, type=convert, default=default, required=required)

    return define


_publish("DEFINE_string")(_definer(str))
_publish("DEFINE_integer")(_definer(int))
_publish("DEFINE_float")(_definer(float))
_publish("DEFINE_list")(_definer(lambda text: [item.strip() for item in text.split(",") if text]))


@_publish("DEFINE_enum")
def define_enum(name: str, default: Any, enum_values: Any, help: str = "") -> None:
    FLAGS.define(name, help, choices=enum_values, default=default)


def _boolean(text: str) -> bool:
    if text.lower() not in _TRUTH_VALUES:
        raise ValueError(text)
    return _TRUTH_VALUES[text.lower()]


@_publish("DEFINE_boolean", "DEFINE_bool")
def define_boolean(name: str, default: Any, help: str = "") -> None:
    FLAGS.define(name, help, type=_boolean, nargs="?", const=True, default=default)
    FLAGS._parser.add_argument(f"--no{name}", dest=name, action="store_false", default=default, help=argparse.SUPPRESS)


@_publish("mark_flag_as_required")
def mark_flag_as_required(flag_name: str) -> None:
    FLAGS._actions[flag_name].required = FLAGS._actions[flag_name].default is None


@export(v1="app.run")
def run(main: Any = None, argv: list[str] | None = None) -> NoReturn:
    """Calls `main`, by default the script's own, with the arguments that are not flags, and exits."""
    argv = argv or sys.argv
    if absl_flags := sys.modules.get("absl.flags"):  # In TensorFlow, flags defined through absl are the same flags.
        argv = absl_flags.FLAGS(argv, known_only=True)
    sys.exit((main or sys.modules["__main__"].main)(FLAGS(argv, known_only=True) if FLAGS._actions else argv))
