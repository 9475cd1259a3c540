"""The Slang compiler's C API, used to turn Slang into HLSL or SPIR-V. Only worker processes load it."""

from __future__ import annotations

import ctypes
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from ctypes import byref, c_char_p, c_int, c_int32, c_size_t, c_void_p
from typing import Any, NamedTuple, Protocol

from shaderlink.compilers.com import S_OK, Implementation, Interface, guid, store_pointer, take_bytes
from shaderlink.compilers.result import Result
from shaderlink.compilers.slang.source_facts import source_facts_of
from shaderlink.diagnostics import BuildError

_FILE_SYSTEM = guid("003a09fc-3a4d-4ba0-ad60-1fd863a915ab")
_FILE_SYSTEM_EXT = guid("5fb632d2-979d-4481-9fee-663c3f1449e1")
_CASTABLE = guid("87ede0e1-4852-44b0-8bf2-cb31874de239")
_NOT_FOUND, _NOT_IMPLEMENTED = 0x82000005 - 2**32, 0x80004001 - 2**32
_PATH_OF_A_FILE = 1
OLDEST_VERSION = "2026.2"  # The first with machine-readable diagnostics.
# Slots of ISession and IModule, and values of SlangDeclKind and SlangModifierID, from slang.h.
_LOADED_MODULE_COUNT, _LOADED_MODULE, _MODULE_REFLECTION = 17, 18, 28
_OTHER, _STRUCT, _FUNCTION, _NAMESPACE = 0, 1, 2, 6
_EXPORT = 4

_SIGNATURES = {
    "spCreateSession": (c_void_p, c_char_p),
    "spCreateCompileRequest": (c_void_p, c_void_p),
    "spDestroyCompileRequest": (None, c_void_p),
    "spSetFileSystem": (None, c_void_p, c_void_p),
    "spProcessCommandLineArguments": (c_int32, c_void_p, c_void_p, c_int),
    "spCompile": (c_int32, c_void_p),
    "spGetDiagnosticOutput": (c_char_p, c_void_p),
    "spGetTargetCodeBlob": (c_int32, c_void_p, c_int, c_void_p),
    "spCompileRequest_getModule": (c_int32, c_void_p, c_size_t, c_void_p),
    "spCompileRequest_getSession": (c_int32, c_void_p, c_void_p),
    "spReflectionDecl_getChildrenCount": (c_int, c_void_p),
    "spReflectionDecl_getChild": (c_void_p, c_void_p, c_int),
    "spReflectionDecl_getKind": (c_int, c_void_p),
    "spReflectionDecl_getName": (c_char_p, c_void_p),
    "spReflectionDecl_findModifier": (c_void_p, c_void_p, c_int),
    "spGetBuildTagString": (c_char_p,),
    "slang_createBlob": (c_void_p, c_char_p, c_size_t),
}


class Export(NamedTuple):
    """A function on which the author wrote `export`."""

    path: tuple[str, ...]  # Its enclosing scopes, and then its name.
    is_method: bool


class Files(Protocol):
    """What Slang may read. Both methods give None for a file that does not exist."""

    def load(self, name: str) -> bytes | None: ...
    def identify(self, name: str) -> str | None: ...


class Slang:
    """A loaded Slang library."""

    def __init__(self, library: str) -> None:
        try:
            self._api = ctypes.CDLL(library)
            for name, (result, *arguments) in _SIGNATURES.items():
                function = getattr(self._api, name)
                function.restype, function.argtypes = result, arguments
        except (OSError, AttributeError) as error:
            raise BuildError(
                f"{library} is not a Slang compiler library of {OLDEST_VERSION} or later: {error}"
            ) from None
        release = re.match(r"v?(\d{4})\.(\d+)", self.version())
        if release and tuple(map(int, release.groups())) < tuple(map(int, OLDEST_VERSION.split("."))):
            raise BuildError(f"{library} is Slang {self.version()}, and shaderlink needs {OLDEST_VERSION} or later")
        self._session = self._api.spCreateSession(None)  # Making one is slow, so it is kept.
        if not self._session:
            raise BuildError(f"{library} could not start a Slang session")

    def version(self) -> str:
        return str(self._api.spGetBuildTagString().decode())

    def _exports_under(self, scope: int, path: tuple[str, ...], in_struct: bool) -> Iterator[Export]:
        for index in range(self._api.spReflectionDecl_getChildrenCount(scope)):
            child = self._api.spReflectionDecl_getChild(scope, index)
            kind, name = self._api.spReflectionDecl_getKind(child), self._api.spReflectionDecl_getName(child) or b""
            if kind == _FUNCTION and self._api.spReflectionDecl_findModifier(child, _EXPORT):
                yield Export((*path, name.decode()), in_struct)
            elif kind in (_STRUCT, _NAMESPACE):
                yield from self._exports_under(child, (*path, name.decode()), in_struct or kind == _STRUCT)
            elif kind == _OTHER:  # This is, for example, a file that the module includes.
                yield from self._exports_under(child, path, in_struct)

    def _exports(self, request: int) -> list[Export]:
        """List the functions that the author marked `export`. In the generated text Slang's own have it too."""
        module, session = c_void_p(), c_void_p()
        self._api.spCompileRequest_getModule(request, 0, byref(module))
        self._api.spCompileRequest_getSession(request, byref(session))
        if not module.value or not session.value:
            raise BuildError("Slang did not describe the module that it compiled")
        with Interface(module.value), Interface(session.value) as loader:
            count = loader.call(_LOADED_MODULE_COUNT, result=c_size_t)
            modules = [module.value, *(loader.call(_LOADED_MODULE, index, result=c_void_p) for index in range(count))]
            roots = [Interface(each).call(_MODULE_REFLECTION, result=c_void_p) for each in modules if each]
            return sorted({export for root in roots for export in self._exports_under(root, (), False)})

    def _file_system(self, files: Files, failures: list[BaseException]) -> Implementation:
        """An ISlangFileSystemExt. Through a plain ISlangFileSystem, Slang takes files of one name and text for one."""

        def text(address: int) -> str:
            return ctypes.string_at(address).decode(errors="replace")

        def ask(question: Callable[[str], bytes | str | None], path: int) -> bytes | str | None:
            try:
                return question(text(path))
            except BaseException as error:  # ctypes would swallow it
                failures.append(error)
                return None

        def answer(out: int, value: bytes | str | None) -> int:
            data = value.encode() if isinstance(value, str) else value
            # Slang refuses an empty blob.
            store_pointer(out, None if data is None else self._api.slang_createBlob(data or b"\n", len(data) or 1))
            return _NOT_FOUND if data is None else S_OK

        def combine(kind: int | None, start: int, path: int, out: int) -> int:
            folder = text(start).replace("\\", "/")
            is_file = (kind or 0) & 0xFFFFFFFF == _PATH_OF_A_FILE
            return answer(out, posixpath.join(posixpath.dirname(folder) if is_file else folder, text(path)))

        def kind_of(path: int, out: int) -> int:
            c_int32.from_address(out).value = _PATH_OF_A_FILE
            return _NOT_FOUND if ask(files.identify, path) is None else S_OK

        methods: list[Any] = [
            (c_void_p, 1, lambda _interface: None),  # castAs
            (c_int32, 2, lambda path, out: answer(out, ask(files.load, path))),  # loadFile
            (c_int32, 2, lambda path, out: answer(out, ask(files.identify, path))),  # getFileUniqueIdentity
            (c_int32, 4, combine),  # calcCombinedPath
            (c_int32, 2, kind_of),  # getPathType
            (c_int32, 3, lambda _kind, path, out: answer(out, text(path))),  # getPath
            (None, 0, lambda: None),  # clearCache
            (c_int32, 3, lambda *_: _NOT_IMPLEMENTED),  # enumeratePathContents
            (c_int32, 0, lambda: 0),  # getOSPathKind: these paths do not map to the system's
        ]
        return Implementation(methods, ids=(_FILE_SYSTEM, _FILE_SYSTEM_EXT, _CASTABLE))

    def translate(self, arguments: Sequence[str], files: Files) -> tuple[Result, list[Export]]:
        """Slang reads only through `files`, which therefore also sees every look-up that fails."""
        failures: list[BaseException] = []
        with self._file_system(files, failures) as file_system:
            request = self._api.spCreateCompileRequest(self._session)
            try:
                self._api.spSetFileSystem(request, file_system.address)
                arguments = [*arguments, "-whole-program", "-enable-machine-readable-diagnostics"]
                encoded = (c_char_p * len(arguments))(*(each.encode() for each in arguments))
                blob = c_void_p()
                ok = (
                    self._api.spProcessCommandLineArguments(request, encoded, len(encoded)) >= 0
                    and self._api.spCompile(request) >= 0
                    and self._api.spGetTargetCodeBlob(request, 0, byref(blob)) >= 0
                )
                messages = _as_dxc_prints((self._api.spGetDiagnosticOutput(request) or b"").decode(errors="replace"))
                exports = self._exports(request) if ok else []
                output = take_bytes(Interface(blob.value)) if blob.value else b""
                facts = source_facts_of(self._api, request, output)
            finally:
                self._api.spDestroyCompileRequest(request)
        if failures:
            raise failures[0]
        messages = messages if ok or messages else "error: Slang failed and gave no reason"
        return Result(ok, output, messages, reflection=facts), exports


def _as_dxc_prints(diagnostics: str) -> str:
    """Each line holds a code, a severity, a file, a range and a message; a `span` gives the one before it detail."""
    lines: list[str] = []
    for line in diagnostics.splitlines():
        match line.split("\t", 7):
            case [_, "span", _, _, _, _, _, detail] if lines:
                if detail not in lines[-1]:
                    lines[-1] += f": {detail}"
            case [code, severity, file, row, column, _, _, message]:
                place = f"{file}:{row}:{column}: " if file else ""
                lines.append(f"{place}{severity}: [{code}] {message}")
            case _ if line:
                lines.append(line)
    return "\n".join(lines)
