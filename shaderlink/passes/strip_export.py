"""Takes out the attribute by which passes know an export."""

from __future__ import annotations

from dataclasses import dataclass

from shaderlink.ir import Module
from shaderlink.ir.linkage import unmark_exports


@dataclass(frozen=True)
class StripExport:
    """Remove the "hlsl.export" attribute, and nothing else."""

    def run(self, module: Module) -> None:
        unmark_exports(module)
