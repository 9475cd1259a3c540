"""Finds MSBuild, and runs it to evaluate a project. No target of the project is run."""

from __future__ import annotations

import glob
import os
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import msgspec

from shaderlink.compilers.libraries import path_list
from shaderlink.diagnostics import UsageError

_TIMEOUT_SECONDS = 120
_HEAP_MIB = 256
_MAX_MESSAGE_LENGTH = 2000
_ENVIRONMENT = {
    # Projects test `$(OS)`, and the import must find the shaders that they have on Windows.
    "OS": "Windows_NT",
    # We parse MSBuild's message about a missing import, so it must be in English.
    "DOTNET_CLI_UI_LANGUAGE": "en",
    "VSLANG": "1033",
    "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
    # Without this, .NET does not start on a Linux that lacks the ICU library. On Windows it must be off: together with
    # a UI language, it makes the MSBuild of .NET 8 hang.
    "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "0" if sys.platform == "win32" else "1",
    # A few lines of a project can double a property until it fills the memory.
    "DOTNET_GCHeapHardLimit": f"{_HEAP_MIB * 2**20:x}",
    # Without these two, .NET reserves more addresses than `ulimit -v` commonly allows.
    "DOTNET_EnableWriteXorExecute": "0",
    "MALLOC_ARENA_MAX": "1",
    # With `Root` not set, `$(Root)\**\*.hlsl` would search the whole drive.
    "MSBUILDFAILONDRIVEENUMERATINGWILDCARD": "1",
}


class MSBuildError(UsageError):
    """MSBuild did not evaluate a project. The text is its own message."""


class Answer(msgspec.Struct, rename="pascal"):
    """What `-getProperty` and `-getItem` print."""

    properties: dict[str, str] = {}
    items: dict[str, list[dict[str, str]]] = {}


def _escaped(text: str) -> str:
    """Text that MSBuild takes literally as the value of a property, and that needs no quotes on a command line."""
    return re.sub(r"""[%$@;,'"*?()\\ ]""", lambda each: f"%{ord(each[0]):02X}", text)


def _output_of(command: Sequence[str], folder: str, environment: Mapping[str, str]) -> str:
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env={**os.environ, **environment},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise MSBuildError(f"it passed the limit of {_TIMEOUT_SECONDS} seconds") from None
    except OSError as error:
        raise MSBuildError(f"{command[0]} cannot be started: {error.strerror}") from None
    if done.returncode == 0:
        return done.stdout
    said = (done.stderr + done.stdout).strip()
    if re.search("OutOfMemoryException|Out of memory", said):
        raise MSBuildError(f"it passed the limit of {_HEAP_MIB} MiB of memory")
    errors = "\n".join(line for line in said.splitlines() if re.search(r"\berror\b", line))
    raise MSBuildError((errors or said or f"it ended with status {done.returncode}")[:_MAX_MESSAGE_LENGTH])


class MSBuild:
    """An MSBuild that works. The constructor tries it on an empty project, and raises MSBuildError if that fails."""

    def __init__(self, command: Sequence[str], scratch: str) -> None:
        self._command, self._scratch = command, scratch
        Path(empty := os.path.join(scratch, "empty.proj")).write_text("<Project />")
        folders = self.ask(empty, {}, {}, ("VCTargetsPath", "MSBuildExtensionsPath"), ()).properties
        self.own_folders = [each for each in folders.values() if each]
        self.has_cpp_files = os.path.isabs(folders["VCTargetsPath"]) and os.path.isfile(
            os.path.join(folders["VCTargetsPath"], "Microsoft.Cpp.Default.props")
        )

    def _run(self, project: str, given: Mapping[str, str], defaults: Mapping[str, str], *switches: str) -> str:
        """Runs MSBuild and returns what it prints.

        `given` become global properties, which the project cannot change. `defaults` become environment variables,
        which the project's own definitions override.
        """
        settings = (f"-property:{name}={_escaped(value)}" for name, value in given.items())
        # A Directory.Build.rsp could name a target or a logger to run, and Visual Studio does not read it either.
        command = [*self._command, project, "-nologo", "-noAutoResponse", "-nodeReuse:false", *settings, *switches]
        environment = {name: _escaped(value) for name, value in defaults.items()}
        environment |= {"MSBUILDDEBUGPATH": self._scratch}  # After a crash, MSBuild leaves a report there.
        return _output_of(command, os.path.dirname(project), environment | _ENVIRONMENT)

    def ask(
        self,
        project: str,
        given: Mapping[str, str],
        defaults: Mapping[str, str],
        properties: Iterable[str],
        item_types: Iterable[str],
    ) -> Answer:
        switches = [f"-getProperty:{','.join(properties)}", *(f"-getItem:{each}" for each in item_types)]
        printed = self._run(project, given, defaults, *switches)
        try:
            return msgspec.json.decode(printed, type=Answer)
        except msgspec.DecodeError:
            raise MSBuildError(f"its answer is not JSON: {printed[:_MAX_MESSAGE_LENGTH]}") from None

    def files_of(self, project: str, given: Mapping[str, str]) -> list[str]:
        """The project and each file that it imports."""
        whole = os.path.join(self._scratch, "whole.xml")
        try:
            self._run(project, given, {}, f"-preprocess:{whole}")
        except MSBuildError:
            # With `-preprocess`, MSBuild fails without a message. Asking for a property fails too, and gives the cause.
            self.ask(project, given, {}, ("OutDir", "IntDir"), ())
            raise
        text = Path(whole).read_text(encoding="utf-8", errors="replace")
        # MSBuild heads each file's text with a comment, in which the file's path stands above a row of `=`.
        named = dict.fromkeys(re.findall(r"^((?:/|\\\\|[A-Za-z]:).*)\n={80,}\n-->", text, re.MULTILINE))
        return list(dict.fromkeys([project, *(file for each in named for file in _files_named_in_comment(each))]))


def _files_named_in_comment(named: str) -> list[str]:
    """The files that a path in MSBuild's comment may mean. XML allows no `--` there, so MSBuild writes `__` for it."""
    return [named] if os.path.isfile(named) else glob.glob(glob.escape(named).replace("__", "[-_][-_]"))


def _programs(name: str, folders: Iterable[str]) -> Iterator[str]:
    """Finds a program in these folders.

    `shutil.which` on Windows also looks in the current folder, and could run a program that came with the project.
    """
    paths = (os.path.join(each, f"{name}.exe" if sys.platform == "win32" else name) for each in folders)
    return filter(os.path.isfile, dict.fromkeys(map(os.path.abspath, paths)))


def _lines_of(command: Sequence[str], scratch: str, failures: list[str]) -> list[str]:
    try:
        return _output_of(command, scratch, _ENVIRONMENT).splitlines()
    except MSBuildError as error:
        failures.append(f"{command[0]}: {error}")
        return []


def _commands(scratch: str, failures: list[str]) -> Iterator[list[str]]:
    """Each way to start an MSBuild on this machine. Visual Studio's come first, since they have its C++ files."""
    path, homes = path_list("PATH"), [*path_list("DOTNET_ROOT"), os.path.expanduser("~/.dotnet")]
    if sys.platform == "win32":
        yield from ([each] for each in _programs("MSBuild", path))
        installers = [rf"{each}\Microsoft Visual Studio\Installer" for each in path_list("ProgramFiles(x86)")]
        query = ["-sort", "-prerelease", "-products", "*", "-utf8", "-find", r"MSBuild\Current\Bin\MSBuild.exe"]
        for vswhere in _programs("vswhere", [*installers, *path]):
            yield from ([each] for each in _lines_of([vswhere, *query], scratch, failures))
    for dotnet in _programs("dotnet", [*path, *homes]):
        # `dotnet msbuild` runs this same file, but fails if the project's global.json names an SDK that is not here.
        listed = "\n".join(_lines_of([dotnet, "--list-sdks"], scratch, failures))
        if not (oldest_first := re.findall(r"^(\S+) \[(.*)\]$", listed, re.MULTILINE)):
            failures.append(f"{dotnet}: it has no SDK")
        for version, folder in reversed(oldest_first):
            yield [dotnet, "exec", os.path.join(folder, version, "MSBuild.dll")]


def find_msbuild(scratch: str) -> MSBuild:
    failures: list[str] = []
    for command in _commands(scratch, failures):
        try:
            return MSBuild(command, scratch)
        except MSBuildError as error:
            failures.append(f"{command[-1]}: {error}")
    raise UsageError(
        "error: importing a Visual Studio project needs MSBuild 17.8 or later, and none was found. Install Visual "
        "Studio 2022 or later, or the .NET SDK 8 or later with its folder on PATH or in DOTNET_ROOT"
        + "".join(f"\n  passed over {each}" for each in failures)
    )
