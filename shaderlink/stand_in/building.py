"""Builds a stand-in with the user's own C compiler, and puts the real library beside it."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import sys
import tempfile

from shaderlink.compilers.discovery import Installation
from shaderlink.compilers.dxc.stand_in import MARK, behind_stand_in
from shaderlink.compilers.executable import read_executable
from shaderlink.diagnostics import UsageError
from shaderlink.files import decode, read_bytes, write_atomically
from shaderlink.run.tool import Tool, file_digest
from shaderlink.run.trial_load import why_not_loaded
from shaderlink.server.spawn import START_SCRIPT

_SOURCES = ("compiler.c", "channel.c", "includes.c", "result.c")
_USUAL_COMPILERS = ("cl", "clang-cl", "clang", "gcc") if sys.platform == "win32" else ("cc", "gcc", "clang")
_CROSS_COMPILER = "x86_64-w64-mingw32-gcc"


def _words_in(variable: str) -> list[str]:
    value = os.environ.get(variable, "")
    if variable == "CC" and os.path.isfile(value):  # On Windows its path often has spaces.
        return [value]
    return [each.strip('"') for each in shlex.split(value, posix=sys.platform != "win32")]


def _c_compiler(is_for_windows: bool) -> list[str]:
    usual = (_CROSS_COMPILER,) if is_for_windows and sys.platform != "win32" else _USUAL_COMPILERS
    named = _words_in("CC")
    if program := next(filter(None, map(shutil.which, named[:1] or usual)), None):
        return [os.path.abspath(program), *named[1:]]
    if named:
        raise UsageError(f"CC names {named[0]}, and there is no such program")
    where = ", as it is in Visual Studio's x64 command prompt," if sys.platform == "win32" else ""
    raise UsageError(f"wrap needs a C compiler. Put {' or '.join(usual)} on PATH{where} or name one in CC")


def _command(name: str, is_for_windows: bool) -> list[str]:
    """The command is to run in a folder that has `installation.h`, and writes the stand-in there."""
    compiler, here = _c_compiler(is_for_windows), os.path.dirname(os.path.abspath(__file__))
    sources = [os.path.join(here, each) for each in (*_SOURCES, "windows.c" if is_for_windows else "posix.c")]
    if os.path.basename(compiler[0]).lower().removesuffix(".exe") in ("cl", "clang-cl"):
        return [*compiler, "/nologo", "/O2", "/LD", "/I.", *_words_in("CFLAGS"), *sources, f"/Fe{name}", "ole32.lib"]
    if is_for_windows:
        last = ["-lole32"]
    elif sys.platform == "darwin":
        last = ["-fvisibility=hidden", "-install_name", f"@rpath/{name}"]
    else:
        last = ["-fvisibility=hidden", "-fPIC", "-Xlinker", f"-soname={name}", "-pthread", "-ldl"]
    return [*compiler, "-O2", "-shared", "-I.", *_words_in("CFLAGS"), *sources, "-o", f"./{name}", *last]


def _literal(text: str, *, is_wide: bool) -> str:
    """Every character is escaped, so that no path can be taken for code."""
    units = memoryview(text.encode("utf-16-le", "surrogatepass")).cast("H") if is_wide else os.fsencode(text)
    return ('L"' if is_wide else '"') + "".join(f"\\x{each:x}" for each in units) + '"'


def _architecture_of(path: str) -> str:
    return header.architecture if (header := read_executable(path)) else "an unknown architecture"


def _compile(name: str, real_name: str, validator_name: str, is_for_windows: bool, architecture: str) -> bytes:
    paths = {
        "PYTHON": sys.executable,
        "START_SCRIPT": START_SCRIPT,
        "REAL_LIBRARY": real_name,
        "VALIDATOR": validator_name,
    }
    if is_for_windows and sys.platform != "win32":
        paths["PYTHON"] = ""  # This system's Python is of no use there, so the stand-in will look on PATH.
    literals = {macro: _literal(path, is_wide=is_for_windows) for macro, path in paths.items()}
    literals["MARK"] = _literal(MARK + real_name, is_wide=False)
    with tempfile.TemporaryDirectory() as folder:
        header = "".join(f"#define {macro} {literal}\n" for macro, literal in literals.items())
        write_atomically(os.path.join(folder, "installation.h"), header.encode())
        command = _command(name, is_for_windows)
        done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
        if done.returncode or not os.path.isfile(built := os.path.join(folder, name)):
            raise UsageError(f"{command[0]} could not build the stand-in:\n{decode(done.stdout)}")
        if (found := _architecture_of(built)) != architecture:
            raise UsageError(f"{command[0]} builds for {found}, but {name} is for {architecture}; name another in CC")
        return read_bytes(built)


def _refuse_unless_usable(library: str, is_for_windows: bool) -> None:
    if not os.path.isfile(library):
        raise UsageError(f"{library} is not a file; name DXC's library, such as dxcompiler.dll or libdxcompiler.so")
    if is_for_windows and sys.platform != "win32":  # It is being wrapped for another system, and cannot be loaded here.
        if read_executable(library) is None or b"DxcCreateInstance" not in read_bytes(library):
            raise UsageError(f"{library} is not a DXC library")
        return
    (path,) = Installation("", [library]).files
    if why := why_not_loaded(Tool("dxc", "", (path,), (file_digest(path),), {path: 0})):
        raise UsageError(why)


def _put(path: str, content: bytes) -> str:
    """A running engine may have the file loaded, so it is replaced and not written over."""
    if not (os.path.isfile(path) and read_bytes(path) == content):
        write_atomically(path, content)
        os.chmod(path, os.stat(path).st_mode | 0o111)
    return path


def build_stand_in(library: str, out: str) -> list[str]:
    """Returns the files in `out`, with the stand-in first. `out` may be the library's own folder."""
    name, real = os.path.basename(library), behind_stand_in(library)
    is_for_windows = name.lower().endswith(".dll")
    _refuse_unless_usable(real, is_for_windows)
    stem, dot, suffixes = name.partition(".")
    real_name = f"{stem}-real{dot}{suffixes}"
    validator_name = "dxil.dll" if is_for_windows else "libdxil.dylib" if sys.platform == "darwin" else "libdxil.so"
    stand_in = _compile(name, real_name, validator_name, is_for_windows, _architecture_of(real))
    others = [_put(os.path.join(out, real_name), read_bytes(real))]
    if os.path.isfile(validator := os.path.join(os.path.dirname(real), validator_name)):
        others.append(_put(os.path.join(out, validator_name), read_bytes(validator)))
    return [_put(os.path.join(out, name), stand_in), *others]  # Written last, as it may replace the real one.
