"""Calling and implementing COM interfaces through ctypes, as DXC and Slang expose them."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable, Sequence
from ctypes import c_int32, c_size_t, c_void_p
from typing import Any, Self

S_OK = 0
E_NOINTERFACE = -0x7FFFBFFE
E_FAIL = -0x7FFFBFFB

RELEASE = 2  # In every interface, Release follows QueryInterface and AddRef.
FIRST_METHOD = 3


def guid(text: str) -> bytes:
    """The in-memory form of a GUID, whose first three fields are little-endian."""
    fields = [bytes.fromhex(field) for field in text.split("-")]
    return b"".join([field[::-1] for field in fields[:3]] + fields[3:])


@functools.cache
def _prototype(result: Any, argument_count: int) -> Any:
    # Every argument that we pass is a pointer or an integer, which 64-bit ABIs pass alike.
    return ctypes.CFUNCTYPE(result, *[c_void_p] * (argument_count + 1))


class Interface:
    """An owned reference to a native object, released when its `with` block ends."""

    def __init__(self, address: int) -> None:
        self._as_parameter_ = c_void_p(address)

    def call(self, slot: int, *arguments: Any, result: Any = c_int32) -> Any:
        table = ctypes.cast(self._as_parameter_, ctypes.POINTER(ctypes.POINTER(c_void_p)))[0]
        return _prototype(result, len(arguments))(table[slot])(self, *arguments)

    def get(self, slot: int, *arguments: Any, trailing: Sequence[Any] = ()) -> Interface | None:
        """Call a method that returns an object through a pointer, which stands between `arguments` and `trailing`."""
        out = c_void_p()
        status = self.call(slot, *arguments, ctypes.byref(out), *trailing)
        return Interface(out.value) if status == S_OK and out.value else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.call(RELEASE)


def take_bytes(blob: Interface | None) -> bytes:
    """Copy the content of an IDxcBlob or an ISlangBlob, and release the blob."""
    if blob is None:
        return b""
    with blob:
        size = blob.call(FIRST_METHOD + 1, result=c_size_t)
        return ctypes.string_at(blob.call(FIRST_METHOD, result=c_void_p), size) if size else b""


class Implementation:
    """A native object whose methods are Python functions. It may be called until its `with` block ends.

    Each method is given as (result type, argument count, function); the function gets no `this`.
    """

    def __init__(self, methods: Sequence[tuple[Any, int, Callable[..., Any]]], ids: Sequence[bytes] = ()) -> None:
        def query_interface(interface_id: int, out: int) -> int:
            known = ctypes.string_at(interface_id, 16) in ids
            store_pointer(out, self.address if known else None)
            return S_OK if known else E_NOINTERFACE

        # QueryInterface, AddRef and Release. References are not counted, since Python owns the object.
        iunknown: list[tuple[Any, int, Callable[..., Any]]] = [
            (c_int32, 2, query_interface),
            (c_int32, 0, lambda: 1),
            (c_int32, 0, lambda: 1),
        ]
        self._methods = [function for _, _, function in [*iunknown, *methods]]
        self._callbacks = [
            _prototype(result, count)(lambda _this, *arguments, slot=slot: self._methods[slot](*arguments))
            for slot, (result, count, _) in enumerate([*iunknown, *methods])
        ]
        self._table = (c_void_p * len(self._callbacks))(*(ctypes.cast(each, c_void_p) for each in self._callbacks))
        self._object = c_void_p(ctypes.addressof(self._table))
        self.address = ctypes.addressof(self._object)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Drop the methods. They are in a reference cycle, which would keep the files that they served in memory."""
        self._methods.clear()


def store_pointer(destination: int, value: int | None) -> None:
    c_void_p.from_address(destination).value = value
