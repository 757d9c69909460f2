"""Turning typed columns into the matrices that learners take."""

from typing import TYPE_CHECKING

from tenfold._lazy import lazy_exports

if TYPE_CHECKING:
    from tenfold.features.discretizers import ChiMergeDiscretizer, MDLDiscretizer

__all__ = ["ChiMergeDiscretizer", "MDLDiscretizer"]

__getattr__ = lazy_exports(__name__, dict.fromkeys(__all__, "discretizers"))
