"""FXC's library, as `d3dcompiler.h` defines it."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from ctypes import byref, c_char_p, c_size_t, c_uint32, c_void_p
from typing import Any, NamedTuple

from shaderlink.compilers.com import E_FAIL, FIRST_METHOD, RELEASE, S_OK, guid, store_pointer
from shaderlink.compilers.fxc.convention import IncludeHandler, call, method
from shaderlink.compilers.result import Result
from shaderlink.diagnostics import BuildError
from shaderlink.job import Defines

_SHADER_REFLECTION = guid("5a58797d-a72c-478d-8ba2-efc6b0efe88e")
_SYSTEM_INCLUDE = 1


class SourceFile(NamedTuple):
    """A file for the compiler. `folders` are searched for its includes: its own folder, then its includers'."""

    text: bytes
    folders: tuple[str, ...]


class Source(NamedTuple):
    """What both the preprocessor and the compiler take."""

    name: str
    main: SourceFile
    defines: Defines
    # Finds an include, given its name, the folders of the including file, and whether the name stands in <>.
    include: Callable[[str, tuple[str, ...], bool], SourceFile | None]


def _take_bytes(blob: c_void_p) -> bytes:
    if not blob.value:
        return b""
    size = method(blob.value, FIRST_METHOD + 1, result=c_size_t)
    data = ctypes.string_at(method(blob.value, FIRST_METHOD, result=c_void_p), size) if size else b""
    method(blob.value, RELEASE)
    return data


class Fxc:
    """A loaded d3dcompiler_47.dll, or a library with its API."""

    def __init__(self, library: str, *loaded_by_it: str) -> None:
        try:
            # Loading these first makes the library use the very files whose content is in the keys.
            self._companions = [ctypes.CDLL(each) for each in loaded_by_it]
            api = ctypes.CDLL(library)
            self._compile, self._preprocess = api.D3DCompile, api.D3DPreprocess
        except (OSError, AttributeError) as error:
            raise BuildError(f"{library} cannot be loaded as FXC: {error}") from None
        self._api = api

    def _run(self, function: Any, source: Source, *arguments: Any) -> Result:
        # Each served text with its folders, by its address, which is how FXC names the including file.
        served: dict[int | None, tuple[object, tuple[str, ...]]] = {}
        failures: list[BaseException] = []

        def on_open(kind: int, name: int, parent: int | None, data: int, size: int) -> int:
            folders = served[parent][1] if parent in served else source.main.folders
            wanted = ctypes.string_at(name).decode(errors="replace")
            try:
                opened = source.include(wanted, folders, kind == _SYSTEM_INCLUDE)
            except BaseException as error:  # ctypes would swallow the error, and FXC would go on without a text.
                failures.append(error)
                return E_FAIL
            if opened is None:
                return E_FAIL
            text = opened.text or b"\n"  # The preprocessor fails on an empty file.
            buffer = ctypes.create_string_buffer(text)
            served[ctypes.addressof(buffer)] = buffer, opened.folders
            store_pointer(data, ctypes.addressof(buffer))
            c_uint32.from_address(size).value = len(text)
            return S_OK

        words = [word.encode() for pair in source.defines for word in pair]
        macros = (c_char_p * (len(words) + 2))(*words)  # A pair of null pointers ends the list.
        text, output, messages = source.main.text, c_void_p(), c_void_p()
        inputs = (text, len(text), source.name.encode(), macros, IncludeHandler(on_open))
        status = call(function, *inputs, *arguments, byref(output), byref(messages))
        served.clear()
        said = _take_bytes(messages).rstrip(b"\0\r\n").decode(errors="replace")
        result = Result(status >= 0, _take_bytes(output), said, status=status & 0xFFFFFFFF)
        if failures:
            raise failures[0]
        return result

    def preprocess(self, source: Source) -> Result:
        return self._run(self._preprocess, source)

    def compile(self, source: Source, entry: str, profile: str, flags: int) -> Result:
        return self._run(self._compile, source, entry.encode() or None, profile.encode(), flags, 0)

    def _from_container(self, name: str, container: bytes, *arguments: Any) -> c_void_p:
        function, output = getattr(self._api, name, None), c_void_p()
        if function is None or call(function, container, len(container), *arguments, byref(output)) < 0:
            raise BuildError(f"FXC's {name} cannot read this container")
        return output

    def strip(self, container: bytes, flags: int) -> bytes:
        return _take_bytes(self._from_container("D3DStripShader", container, flags))

    def disassemble(self, container: bytes) -> str:
        return (
            _take_bytes(self._from_container("D3DDisassemble", container, 0, None))
            .rstrip(b"\0")
            .decode(errors="replace")
        )

    def reflect(self, container: bytes) -> int:
        """An ID3D12ShaderReflection, which the caller releases."""
        return self._from_container("D3DReflect", container, _SHADER_REFLECTION).value or 0
