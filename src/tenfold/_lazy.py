"""Names that are imported when first used, so that help text needs no numeric library."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any


def lazy_exports(package: str, modules: Mapping[str, str]) -> Callable[[str], Any]:
    """A module's `__getattr__`, from each name to the submodule that defines it."""

    def find(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        module = import_module(f"{package}.{modules[name]}")
        return module if modules[name] == name and hasattr(module, "__path__") else getattr(module, name)

    return find


class _Module:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, name: str) -> Any:
        return getattr(import_module(self._name), name)


# For the modules that `load_model` imports: rows that come as dicts are predicted without a frame library.
if TYPE_CHECKING:
    import polars as pl
else:
    pl = _Module("polars")

__all__ = ["lazy_exports", "pl"]
