"""libdxcompiler, as `dxcapi.h` defines it. Only worker processes load it, since it can crash."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import sys
from collections.abc import Callable, Mapping, Sequence
from ctypes import byref, c_char_p, c_int32, c_size_t, c_uint32, c_void_p, c_wchar_p
from typing import Any

import msgspec

from shaderlink.compilers.com import E_FAIL, S_OK, Implementation, Interface, guid, store_pointer, take_bytes
from shaderlink.compilers.dxc import whole_result
from shaderlink.compilers.dxc.whole_result import BLOB, GET_OUTPUT, HASH, PDB, REFLECTION, REMARKS, ROOT_SIGNATURE
from shaderlink.compilers.result import Result
from shaderlink.diagnostics import BuildError, UsageError

# Class and interface ids.
_COMPILER = guid("73e22d93-e6ce-47f3-b5bf-f0664f39c1b0"), guid("228b4687-5a6a-4730-900c-9702b2203f54")
_UTILS = guid("6245d6af-66e0-48fd-80b4-4d271796748c"), guid("4605c4cb-2019-492a-ada4-65f20bb7d67f")
_VALIDATOR = guid("8ca3e215-f728-4cf3-8cdd-88af917587a1"), guid("a6e82bd2-1fd7-4826-9811-2857e797f49a")
_ASSEMBLER = guid("d728db68-f903-4f80-94cd-dccf76ec7151"), guid("091f7a26-1c1f-4948-904b-e6e3a8a771d5")
_LINKER = guid("ef6a8087-b0ea-4d56-9e45-d07e1a8b7806"), guid("f1b5be2a-62dd-4327-a1c2-42ac1e1e78e6")
_WIDE_TEXT = guid("a3f84eab-0faa-497e-a39c-ee6ed60b2d84")
_RESULT = guid("58346cda-dde7-4497-9461-6f87af5e0659")

# Method slots, by interface.
_COMPILE, _DISASSEMBLE = 3, 4
_CREATE_BLOB = 6
_GET_STATUS, _GET_RESULT, _GET_ERRORS = 3, 4, 5
_VALIDATE = _ASSEMBLE = 3
_REGISTER_LIBRARY, _LINK = 3, 4

_UTF8, _BINARY = 65001, 0
_WIDE_CODEC = "utf-16-le" if sys.platform == "win32" else "utf-32-le"
_IN_PLACE_EDIT = 1

# We sign what DXC cannot, so its warning that the result "will not be signed" would be untrue.
_UNSIGNED_WARNING = "Resulting DXIL will not be signed"

MAX_FILES = 1000  # The most files that one compile can open, the source included.


class Binary(bytes):
    """The content of a file that is not text. It is marked because DXC would append a NUL to text."""


LoadInclude = Callable[[str], bytes | None]


class _Buffer(ctypes.Structure):
    """A DxcBuffer."""

    _fields_ = (("data", c_char_p), ("size", c_size_t), ("encoding", c_uint32))


def _wide_strings(strings: Sequence[str]) -> Any:
    return (c_wchar_p * len(strings))(*strings)


def _text_at(address: int) -> str | None:
    """Read an include's name. Returns None for one that was not UTF-8, for which DXC on Linux passes garbage."""
    try:
        return ctypes.wstring_at(address).encode().decode()
    except ValueError:
        return None


def _take_as_utf8(blob: Interface | None) -> bytes:
    """Like `take_bytes`, but converts the `wchar_t` text that DXC gives under `-encoding wide` to UTF-8."""
    if blob is None or (wide := blob.get(0, _WIDE_TEXT)) is None:
        return take_bytes(blob)
    with blob:
        return take_bytes(wide).decode(_WIDE_CODEC, errors="replace").encode()


class Dxc:
    """A loaded DXC library, with its validator."""

    def __init__(self, library: str, validator: str | None = None) -> None:
        self._path = library
        try:
            # DXC asks for its validator by bare name, which finds the one already loaded.
            self._validator_library = ctypes.CDLL(validator) if validator else None
            if self._validator_library and not hasattr(self._validator_library, "DxcCreateInstance"):
                raise OSError("it has no DxcCreateInstance")
        except OSError as error:
            raise UsageError(f"DXC's validator {validator} cannot be loaded: {error}; replace or remove it") from None
        try:
            self._library = ctypes.CDLL(library)
            self._create_instance = self._library.DxcCreateInstance
            has_old_layout = sys.platform != "win32" and self._has_old_layout()
        except OSError as error:
            raise UsageError(f"{library} cannot be loaded as a DXC library: {error}") from None
        except AttributeError:
            raise UsageError(f"{library} is not a DXC library: it has no DxcCreateInstance") from None
        if has_old_layout:
            raise UsageError(
                f"{library} is an old DXC (1.6 era) whose interfaces are laid out differently; use a newer one"
            )
        self._compiler = self._require(_COMPILER, "compiler")
        self._utils = self._require(_UTILS, "utilities")

    def _has_old_layout(self) -> bool:
        """Whether this is an old Linux build, whose IUnknown has two more slots. Calling it as a new one would crash.

        The library is handed an allocator that notes which of its slots is called. A new build calls `Alloc` at slot 3.
        """
        used: list[int] = []
        allocator = Implementation([(c_void_p, 1, lambda _size, slot=slot: used.append(slot)) for slot in range(3, 12)])
        self._library.DxcCreateInstance2(c_void_p(allocator.address), *_COMPILER, byref(c_void_p()))
        return used[:1] != [3]

    def _create(self, ids: tuple[bytes, bytes]) -> Interface | None:
        out = c_void_p()
        status = self._create_instance(*ids, byref(out))
        return Interface(out.value) if status == S_OK and out.value else None

    def _require(self, ids: tuple[bytes, bytes], what: str) -> Interface:
        if (instance := self._create(ids)) is None:
            raise UsageError(f"{self._path} has no {what} interface that shaderlink can use; use a newer DXC")
        return instance

    def _blob(self, data: bytes, encoding: int = _BINARY) -> Interface:
        if (blob := self._utils.get(_CREATE_BLOB, data, len(data), encoding)) is None:
            raise BuildError(f"DXC could not allocate {len(data)} bytes")
        return blob

    @functools.cached_property
    def preprocess_only(self) -> tuple[str, ...]:
        """The arguments that stop DXC after its preprocessor. Up to 1.7.2207, `-P` takes the name of a file."""
        for words in (("-P",), ("-P", "preprocessed.i")):
            result = self.compile(b"#define A b\nA A", ["trial.hlsl", "-T", "cs_6_0", *words], lambda _: None)
            if b"b b" in result.output:
                return words
        raise UsageError(f"{self._path} is a DXC whose preprocessor shaderlink cannot run; use 1.7.2212 or later")

    def version(self) -> str:
        """Major, minor, release and commit count, as `dxc --version` prints them."""
        macros = b" ".join(b"__DXC_VERSION_" + part for part in (b"MAJOR", b"MINOR", b"RELEASE", b"COMMITS"))
        text = self.compile(macros, ["version.hlsl", "-T", "cs_6_0", *self.preprocess_only], lambda _: None).output
        numbers = text.rstrip(b"\0").split()[-4:]
        return b".".join(numbers).decode() if numbers and all(map(bytes.isdigit, numbers)) else "unknown"

    def can_link(self) -> bool:
        linker = self._create(_LINKER)
        with linker or contextlib.nullcontext():
            return linker is not None

    def compile(
        self, source: bytes, arguments: Sequence[str], includes: LoadInclude, *, keeps_all: bool = False
    ) -> Result:
        """Run the compiler. With `keeps_all`, a successful result's `output` is a `WholeResult` as MessagePack."""
        failures: list[BaseException] = []

        def load_source(name: int, out: int) -> int:
            store_pointer(out, None)
            try:
                if (path := _text_at(name)) is None or (data := includes(path)) is None:
                    return E_FAIL
                blob = self._blob(data, _BINARY if isinstance(data, Binary) else _UTF8)
                store_pointer(out, blob._as_parameter_.value)
            except BaseException as error:  # ctypes would swallow the error, and DXC would say "file not found".
                failures.append(error)
                return E_FAIL
            return S_OK

        buffer = _Buffer(source, len(source), _UTF8)
        with Implementation([(c_int32, 2, load_source)]) as handler:
            operation = self._compiler.get(
                _COMPILE, byref(buffer), _wide_strings(arguments), len(arguments), handler.address, _RESULT
            )
        result = self._finish(operation, keeps_all=keeps_all)
        if failures:
            raise failures[0]
        return result

    def disassemble(self, program: bytes) -> str:
        """LLVM text of a container or of one program part."""
        result = self._finish(self._compiler.get(_DISASSEMBLE, byref(_Buffer(program, len(program), _BINARY)), _RESULT))
        if not result.ok:
            raise BuildError("DXC cannot disassemble this container: its bitcode is damaged")
        return result.output.rstrip(b"\0").decode(errors="surrogateescape")

    def assemble(self, text: str) -> Result:
        data = text.encode(errors="surrogateescape")
        with self._require(_ASSEMBLER, "assembler") as assembler, self._blob(data, _UTF8) as blob:
            return self._finish(assembler.get(_ASSEMBLE, blob))

    def validate(self, container: bytes) -> Result:
        """Validate a container. The output is that container, with its digest if this validator signs."""
        with self._require(_VALIDATOR, "validator") as validator:
            blob = self._blob(container)
            result = self._finish(validator.get(_VALIDATE, blob, _IN_PLACE_EDIT))
            return result._replace(output=take_bytes(blob))

    def link(self, libraries: Mapping[str, bytes], entry: str, profile: str, arguments: Sequence[str]) -> Result:
        with contextlib.ExitStack() as stack:
            linker = stack.enter_context(self._require(_LINKER, "linker"))
            for name, container in libraries.items():
                blob = stack.enter_context(self._blob(container))
                if linker.call(_REGISTER_LIBRARY, c_wchar_p(name), blob) != S_OK:
                    raise BuildError(f"DXC's linker cannot read '{name}' as a DXIL library")
            names = _wide_strings(list(libraries))
            call = (c_wchar_p(entry), c_wchar_p(profile), names, len(names), _wide_strings(arguments), len(arguments))
            return self._finish(linker.get(_LINK, *call))

    @staticmethod
    def _finish(operation: Interface | None, *, keeps_all: bool = False) -> Result:
        if operation is None:
            return Result(False, b"", "error: DXC failed and gave no reason")
        with operation:
            status = c_int32()
            operation.call(_GET_STATUS, byref(status))
            text = _take_as_utf8(operation.get(_GET_ERRORS)).rstrip(b"\0").decode(errors="replace")
            lines = [line.removesuffix("\r") for line in text.split("\n") if _UNSIGNED_WARNING not in line]
            messages = "\n".join(lines).strip("\n")
            if status.value != S_OK:
                code = status.value & 0xFFFFFFFF
                return Result(False, b"", messages or f"error: DXC failed with status {code:#x}", status=code)
            if keeps_all and (detailed := operation.get(0, _RESULT)):
                with detailed:
                    whole = whole_result.read_whole_result(detailed)
                whole.cut_out(messages)
                return Result(True, msgspec.msgpack.encode(whole), messages)
            extras = [b""] * 5
            if detailed := operation.get(0, _RESULT):
                with detailed:
                    kinds = (PDB, REFLECTION, ROOT_SIGNATURE, HASH, REMARKS)
                    extras = [_take_as_utf8(detailed.get(GET_OUTPUT, kind, BLOB, trailing=[None])) for kind in kinds]
            pdb, reflection, root_signature, shader_hash, remarks = extras
            messages = f"{messages}\n{remarks.decode(errors='replace')}".strip("\n\0")
            named = (("Fre", reflection), ("Frs", root_signature), ("Fsh", shader_hash))
            return Result(True, _take_as_utf8(operation.get(_GET_RESULT)), messages, pdb, reflection, named)
