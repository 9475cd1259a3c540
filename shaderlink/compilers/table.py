"""The compilers, each a package with three modules. A no-op build imports this, so it imports little.

discovery.py   NAME, and find() -> Installation. It loads nothing.
traits.py      traits(call) -> Traits
compiler.py    load(files) -> Compiler. Only a worker process imports it, since a compiler can crash.
"""

from __future__ import annotations

from functools import cache
from importlib import import_module
from types import ModuleType

TYPE_CHECKING = False  # Importing `typing` would slow down a no-op build.
if TYPE_CHECKING:
    from shaderlink.compilers.base import Compiler
    from shaderlink.compilers.call import Call, Traits
    from shaderlink.compilers.discovery import Installation

# Each is the name of a package. SPIRV-Cross serves writers and runs no Call, so it has no traits.
COMPILERS = ("dxc", "fxc", "slang", "spirv_cross", "glslang")


@cache
def _module(name: str, part: str) -> ModuleType:
    return import_module(f"shaderlink.compilers.{name}.{part}")


def title_of(name: str) -> str:
    return str(_module(name, "discovery").NAME)


def find(name: str) -> Installation:
    """Raises an error that says how to get the compiler, if it is not installed."""
    installation: Installation = _module(name, "discovery").find()
    return installation


def traits_of(call: Call) -> Traits:
    traits: Traits = _module(call.tool, "traits").traits(call)
    return traits


def load(name: str, files: tuple[str, ...]) -> Compiler:
    compiler: Compiler = _module(name, "compiler").load(files)
    return compiler
