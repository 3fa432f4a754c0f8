"""`install`, and the modules that stand under TensorFlow's names."""

from __future__ import annotations

import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from tfrio._base.arguments import flag
from tfrio.compat._aliasing import outside
from tfrio.compat._core import names
from tfrio.errors import FailedPreconditionError

ROOT = "tensorflow"


class Alias(names.Namespace):
    """A module of `tensorflow`. Unlike one of `tfrio.compat`, it has stand-ins for the names that models use."""

    def __init__(self, root: str, prefix: str, table: dict[str, Any]) -> None:
        super().__init__(root, prefix, table)
        self.__spec__ = ModuleSpec(self.__name__, None, is_package=True)

    def _unknown(self, path: str) -> Any:
        return outside.stand_in(path) if outside.includes(path) else super()._unknown(path)


class _Submodules(MetaPathFinder, Loader):
    """Imports a module below `tensorflow` by looking it up there, so that the real package is never searched."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if not name.startswith(f"{ROOT}.") or not isinstance(root := sys.modules.get(ROOT), Alias):
            return None
        try:
            found = attrgetter(name.partition(".")[2])(root)
        except AttributeError as error:
            raise ModuleNotFoundError(str(error), name=name) from None
        return (
            ModuleSpec(name, self, loader_state=found, is_package=True)
            if isinstance(found, ModuleType | outside.StandIn)
            else None
        )

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        sys.modules[module.__name__] = module.__spec__.loader_state


class _Inherited(str):
    """An entry of `sys.path`, which a spawned worker unpickles before all else. That installs the drop-in there.

    A fork server gets it as plain text, so the folder also holds a `tensorflow` that does the same.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        return _inherit, (str(self),)


def _inherit(folder: str) -> _Inherited:
    install(v1=Path(folder).name == "v1")
    return _Inherited(folder)


def install(v1: bool = False) -> None:
    """From now on `import tensorflow` gives the drop-in, in workers that are spawned too. With `v1`, it means TF1."""
    version = "v1" if flag("v1", v1) else "v2"
    if isinstance(loaded := sys.modules.get(ROOT), Alias):
        if v1 and loaded._version != version:
            raise FailedPreconditionError("`import tensorflow` means TF2 already, so it cannot be installed as TF1")
        return
    if loaded is not None:
        raise FailedPreconditionError("TensorFlow is loaded already: call tfrio.compat.install() before it is imported")
    versions: dict[str, Any] = {}
    links = {f"compat.{own}": names.Lazy(lambda own=own: versions[own]) for own in ("v1", "v2")}  # type: ignore[misc]
    tables = {"v1": names.V2 | names.V1 | links, "v2": names.V1 | names.V2 | links}
    versions |= {own: Alias(f"{ROOT}.compat.{own}", "", table) for own, table in tables.items()}
    sys.modules[ROOT] = Alias(ROOT, "", tables[version] | {"_version": version})
    sys.meta_path.insert(0, _Submodules())
    if (folder := _Inherited(Path(__file__).with_name(version))) not in sys.path:
        sys.path.insert(1, folder)  # Programs take the first entry for their own folder.
