"""Synthetic distributions whose best classifier is known, and learners measured against it."""

from tenfold.theory.dimensions import curse_of_dimensionality, shell_share
from tenfold.theory.gaussians import Gaussians
from tenfold.theory.simulation import simulate
from tenfold.theory.xor import Xor

__all__ = ["Gaussians", "Xor", "curse_of_dimensionality", "shell_share", "simulate"]
