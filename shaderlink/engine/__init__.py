"""Turns Jobs into artifacts. docs/architecture.md follows one shader through these files."""
