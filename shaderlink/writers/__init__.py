"""Turns compiled shaders into the bytes of files."""

from __future__ import annotations

import json
from typing import Any

__all__ = ["Permutation"]


class Permutation:
    """One compiled permutation, as a user's writer gets it."""

    def __init__(self, defines: dict[str, str], binary: bytes, reflection: bytes, problem: str = "") -> None:
        self.defines = defines  # The value of each axis that has one.
        self.binary = binary
        self._reflection, self._problem = reflection, problem

    @property
    def reflection(self) -> dict[str, Any]:
        """What the `reflection` output would hold."""
        if self._problem:
            raise LookupError(self._problem)
        facts: dict[str, Any] = json.loads(self._reflection)
        return facts
