"""A lossless model of LLVM text. The names below are what a user's pass may rely on."""

from shaderlink.ir.entities import Function, Metadata, Symbol, Variable
from shaderlink.ir.linkage import entry_points, exports, imports
from shaderlink.ir.module import Module
from shaderlink.ir.names import written_name

__all__ = ["Function", "Metadata", "Module", "Symbol", "Variable", "entry_points", "exports", "imports", "written_name"]
