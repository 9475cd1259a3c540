"""Calls functions by Microsoft's x64 calling convention.

vkd3d uses that convention even on x86-64 Linux, where ctypes knows only the System V one. There, calls in both
directions go through small bridge functions that llvmlite compiles.
"""

from __future__ import annotations

import ctypes
import functools
import platform
import sys
from collections.abc import Callable
from ctypes import CFUNCTYPE, c_int32, c_void_p
from typing import Any

_NEEDS_BRIDGES = sys.platform != "win32" and platform.machine() == "x86_64"
_MOST_ARGUMENTS = 11  # D3DCompile takes this many. A function that takes fewer ignores the rest.
_OPEN_ARGUMENTS = 6


def _parameters(count: int) -> str:
    return ", ".join(f"ptr %a{index}" for index in range(count))


_BRIDGES = f"""
define ptr @call(ptr %function, {_parameters(_MOST_ARGUMENTS)}) {{
  %result = call win64cc ptr %function({_parameters(_MOST_ARGUMENTS)})
  ret ptr %result
}}
define win64cc i32 @open({_parameters(_OPEN_ARGUMENTS)}) {{
  %field = getelementptr ptr, ptr %a0, i64 1
  %function = load ptr, ptr %field
  %result = call i32 %function({_parameters(_OPEN_ARGUMENTS)})
  ret i32 %result
}}
define win64cc i32 @close() {{
  ret i32 0
}}
"""


@functools.cache
def _bridges() -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_default_triple().create_target_machine()
    (engine := llvm.create_mcjit_compiler(llvm.parse_assembly(_BRIDGES), machine)).finalize_object()
    return engine


def call(function: Any, *arguments: Any, result: Any = c_int32) -> Any:
    """Call a function, or an address, whose arguments are all pointers or integers."""
    address = ctypes.cast(function, c_void_p).value or 0
    if _NEEDS_BRIDGES:
        arguments = (address, *arguments, *[None] * (_MOST_ARGUMENTS - len(arguments)))
        address = _bridges().get_function_address("call")
    return CFUNCTYPE(result, *[c_void_p] * len(arguments))(address)(*arguments)


def method(instance: int, slot: int, *arguments: Any, result: Any = c_int32) -> Any:
    table = ctypes.cast(instance, ctypes.POINTER(ctypes.POINTER(c_void_p)))[0]
    return call(table[slot], instance, *arguments, result=result)


class IncludeHandler:
    """An ID3DInclude. `on_open` gets the arguments of `Open` after `this`."""

    def __init__(self, on_open: Callable[[int, int, int | None, int, int], int]) -> None:
        prototype = CFUNCTYPE(c_int32, c_void_p, c_int32, *[c_void_p] * (_OPEN_ARGUMENTS - 2))
        self._callbacks = (prototype(lambda _, *arguments: on_open(*arguments)), CFUNCTYPE(c_int32)(lambda: 0))
        own = [ctypes.cast(each, c_void_p) for each in self._callbacks]
        methods = map(_bridges().get_function_address, ("open", "close")) if _NEEDS_BRIDGES else own
        self._table = (c_void_p * 2)(*methods)
        # The object is a pointer to its table, and then the Python callback, which the bridge `@open` reads and calls.
        self._as_parameter_ = (c_void_p * 2)(ctypes.addressof(self._table), own[0])
