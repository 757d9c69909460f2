"""Synthetic distributions whose best classifier is known, and learners measured against it."""

from tenfold.theory.distributions import Gaussians, Xor
from tenfold.theory.simulation import curse_of_dimensionality, shell_share, simulate

__all__ = ["Gaussians", "Xor", "curse_of_dimensionality", "shell_share", "simulate"]
