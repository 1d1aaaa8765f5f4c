"""The pages, a module for each part of the menu. `guard` has let every request in."""
