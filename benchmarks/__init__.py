"""Measurements that are too slow, or too dependent on the machine, to be tests."""

from pathlib import Path

RECIPES = Path(__file__).parents[1] / "config/recipes"
