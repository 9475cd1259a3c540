"""The Slang compiler's C API, used to turn Slang into HLSL or SPIR-V. Only worker processes load it."""

from __future__ import annotations

import contextlib
import ctypes
import re
import struct
from collections.abc import Iterator, Sequence
from ctypes import byref, c_char_p, c_int, c_int32, c_size_t, c_void_p
from typing import NamedTuple

from shaderlink.compilers.com import Interface, take_bytes
from shaderlink.compilers.result import Result
from shaderlink.compilers.slang.file_system import Files, file_system
from shaderlink.compilers.slang.messages import as_dxc_prints
from shaderlink.compilers.slang.source_facts import source_facts_of
from shaderlink.diagnostics import BuildError

_OLDEST_RELEASE = (2024, 14)
_FIRST_WITH_PAYLOAD_QUALIFIERS = (2025, 6, 4)
_MACHINE_READABLE = "-enable-machine-readable-diagnostics"
_GLSL_IS_NOT_ENABLED = "[E38201]"
_HELPER_NOT_LOADED = re.compile(r"error: \[E0*100\]")
# A SlangGlobalSessionDesc: its size, the versions of the API and of the language, enableGLSL, and reserved words.
_SESSION_WITH_GLSL = struct.pack("<3I?67x", 80, 0, 2025, True)
# Slots of ICompileRequest, ISession and IModule, and values of SlangDeclKind and SlangModifierID, from slang.h.
_SET_WHOLE_PROGRAM = 80
_LOADED_MODULE_COUNT, _LOADED_MODULE, _MODULE_REFLECTION = 17, 18, 28
_OTHER, _STRUCT, _FUNCTION, _NAMESPACE = 0, 1, 2, 6
_EXPORT = 4

_SIGNATURES = {
    "spCreateSession": (c_void_p, c_char_p),
    "spDestroySession": (None, c_void_p),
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
    "spReflectionDecl_castToFunction": (c_void_p, c_void_p),
    "spReflectionFunction_FindModifier": (c_void_p, c_void_p, c_int),
}


class Export(NamedTuple):
    """A function on which the author wrote `export`."""

    path: tuple[str, ...]  # Its enclosing scopes, and then its name.
    is_method: bool


class Slang:
    """A loaded Slang library."""

    def __init__(self, library: str, *companions: str) -> None:
        self._path = library
        try:
            self._api = ctypes.CDLL(library)
            # Slang loads its companions by bare name, which finds those already loaded: the files in the keys.
            self._companions = [ctypes.CDLL(each) for each in companions]
            self._api.spGetBuildTagString.restype = c_char_p
            self._release = self._checked_release(self._api.spGetBuildTagString().decode())
            for name, (result, *arguments) in _SIGNATURES.items():
                function = getattr(self._api, name)
                function.restype, function.argtypes = result, arguments
        except (OSError, AttributeError) as error:
            raise BuildError(f"{library} cannot be loaded as Slang's compiler library: {error}") from None
        # Making a session is slow, so one is kept without GLSL (False) and one with it (True).
        self._sessions: dict[bool, int] = {}
        self._diagnostic_words = [_MACHINE_READABLE] if self._knows(_MACHINE_READABLE) else []
        self.newest_library_profile = "lib_6_8" if self._knows("-profile", "lib_6_8") else "lib_6_7"

    def _checked_release(self, tag: str) -> tuple[int, ...] | None:
        """The release that a build tag names, or None for a private build. Raises BuildError if it is too old."""
        numbers = re.match(r"v?(\d{4}(?:\.\d+)+)", tag)
        release = tuple(map(int, numbers[1].split("."))) if numbers else None
        if release and release < _OLDEST_RELEASE:
            oldest = ".".join(map(str, _OLDEST_RELEASE))
            raise BuildError(f"{self._path} is Slang {tag.lstrip('v')}, and shaderlink needs {oldest} or later")
        return release

    @property
    def writes_payload_qualifiers(self) -> bool:
        return self._release is None or self._release >= _FIRST_WITH_PAYLOAD_QUALIFIERS

    def _new_session(self, with_glsl: bool) -> int:
        session = c_void_p()
        if with_glsl:
            self._api.slang_createGlobalSession2(_SESSION_WITH_GLSL, byref(session))
        else:
            session.value = self._api.spCreateSession(None)
        if not session.value:
            raise BuildError(f"{self._path} could not {'load its module for GLSL' if with_glsl else 'start a session'}")
        return session.value

    @contextlib.contextmanager
    def _request(self, with_glsl: bool) -> Iterator[int]:
        if with_glsl not in self._sessions:
            self._sessions[with_glsl] = self._new_session(with_glsl)
        request = self._api.spCreateCompileRequest(self._sessions[with_glsl])
        try:
            yield request
        finally:
            self._api.spDestroyCompileRequest(request)

    def _takes(self, request: int, arguments: Sequence[str]) -> bool:
        encoded = (c_char_p * len(arguments))(*(each.encode() for each in arguments))
        return bool(self._api.spProcessCommandLineArguments(request, encoded, len(encoded)) >= 0)

    def _knows(self, *words: str) -> bool:
        with self._request(with_glsl=False) as request:
            return self._takes(request, words)

    def _is_exported(self, declaration: int) -> bool:
        function = self._api.spReflectionDecl_castToFunction(declaration)
        return bool(self._api.spReflectionFunction_FindModifier(function, _EXPORT))

    def _exports_under(self, scope: int, path: tuple[str, ...], in_struct: bool) -> Iterator[Export]:
        for index in range(self._api.spReflectionDecl_getChildrenCount(scope)):
            child = self._api.spReflectionDecl_getChild(scope, index)
            kind, name = self._api.spReflectionDecl_getKind(child), self._api.spReflectionDecl_getName(child) or b""
            if kind == _FUNCTION and self._is_exported(child):
                yield Export((*path, name.decode()), in_struct)
            elif kind in (_STRUCT, _NAMESPACE):
                yield from self._exports_under(child, (*path, name.decode()), in_struct or kind == _STRUCT)
            elif kind == _OTHER:  # This is, for example, a file that the module includes.
                yield from self._exports_under(child, path, in_struct)

    def _exports(self, request: int) -> list[Export]:
        """List the functions that the author marked `export`.

        The generated HLSL cannot tell, because Slang puts `export` on functions of its own there too.
        """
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

    def _translate(self, arguments: Sequence[str], files: Files, *, with_glsl: bool) -> tuple[Result, list[Export]]:
        with file_system(files) as address, self._request(with_glsl) as request:
            self._api.spSetFileSystem(request, address)
            blob = c_void_p()
            if ok := self._takes(request, [*self._diagnostic_words, *arguments]):
                # Releases of 2025 have this method, but not the option -whole-program that calls it.
                Interface(request).call(_SET_WHOLE_PROGRAM, 0, 1, result=None)
                ok = self._api.spCompile(request) >= 0 and self._api.spGetTargetCodeBlob(request, 0, byref(blob)) >= 0
            messages = as_dxc_prints((self._api.spGetDiagnosticOutput(request) or b"").decode(errors="replace"))
            exports = self._exports(request) if ok else []
            output = take_bytes(Interface(blob.value)) if blob.value else b""
            facts = source_facts_of(self._api, request, output)
        if _HELPER_NOT_LOADED.search(messages):
            # A session reports only once that its SPIR-V optimizer is missing, and from then on silently compiles
            # without it. So the next compile gets a new session.
            self._api.spDestroySession(self._sessions.pop(with_glsl))
        if not ok and not messages:
            messages = "error: Slang failed and gave no reason"
        return Result(ok, output, messages, reflection=facts), exports

    def translate(self, arguments: Sequence[str], files: Files) -> tuple[Result, list[Export]]:
        """Slang reads only through `files`, which therefore also sees every look-up that fails."""
        result, exports = self._translate(arguments, files, with_glsl=False)
        # `slangc` always enables GLSL. That can take seconds, so only a shader with `import glsl` pays for it.
        if _GLSL_IS_NOT_ENABLED in result.messages and hasattr(self._api, "slang_createGlobalSession2"):
            return self._translate(arguments, files, with_glsl=True)
        return result, exports
