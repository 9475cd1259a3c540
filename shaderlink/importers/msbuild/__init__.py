"""Asks MSBuild what the `FxCompile` items of a project are. Nothing here evaluates a project."""
