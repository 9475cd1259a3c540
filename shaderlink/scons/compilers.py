"""Takes the compilers that an Environment names, as in `Environment(SHADERLINK_DXC="vendor/bin/dxc")`.

The search for compilers and the workers both read `os.environ`, so one run of SCons has one compiler of each kind.
"""

from __future__ import annotations

import os
import threading
from typing import Any

from shaderlink.compilers import table
from shaderlink.diagnostics import UsageError

_VARIABLES = [f"SHADERLINK_{name.upper().replace('-', '_')}" for name in table.COMPILERS]
_lock = threading.Lock()
_inherited: dict[str, str] = {}  # The process's original values, for an Environment that names no compiler.
_in_use: dict[str, str] = {}


def _named_by(env: Any, variable: str) -> str:
    named = str(env.subst(f"${variable}") or env.get("ENV", {}).get(variable) or _inherited[variable])
    return os.path.join(env.Dir("#").abspath, named[1:].lstrip("/\\")) if named.startswith("#") else named


def adopt_compilers(env: Any) -> None:
    """Put the Environment's compilers into `os.environ`. Raises UsageError if another Environment has other ones."""
    with _lock:
        for variable in _VARIABLES:
            _inherited.setdefault(variable, os.environ.get(variable, ""))
            named = _named_by(env, variable)
            if (first := _in_use.setdefault(variable, named)) != named:
                raise UsageError(
                    f"{variable} is '{first}' in one Environment and '{named}' in another, but a run of SCons has "
                    "only one such compiler; give each Environment that builds shaders the same value"
                )
            if named:
                os.environ[variable] = named
