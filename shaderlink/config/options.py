"""Merges the top level, a shader and a variant into one set of options, and checks each value where it was written."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import cast

from shaderlink.compilers import arguments
from shaderlink.config.model import Common, Layer, Output, Values
from shaderlink.config.nodes import Node, Problems, Text, folder_of
from shaderlink.config.pipelines import Pipeline, Pipelines
from shaderlink.diagnostics import did_you_mean
from shaderlink.files import relative_path
from shaderlink.job import Convention, Format

_MACRO = re.compile(r"[A-Za-z_]\w*(\([\w, .]*\))?", re.ASCII)
_STAGES = ("vs", "ps", "cs", "gs", "hs", "ds", "ms", "as", "lib")
_PROFILE = re.compile(rf"(?:{'|'.join(_STAGES)})_[456]_\d\d?|lib_6_x")
_EXTENSION = re.compile(r"(?:\.[\w-]+)+")


@dataclass(frozen=True, slots=True)
class Options:
    include_dirs: tuple[str, ...] = ()
    defines: Values = field(default_factory=dict)
    args: tuple[str, ...] = ()
    dxil_args: tuple[str, ...] = ()
    spirv_args: tuple[str, ...] = ()
    slang_args: tuple[str, ...] = ()
    pipeline: Pipeline | None = None
    outputs: tuple[Output, ...] | None = None
    target: str | None = None
    extension: str | None = None
    blob_extension: str | None = None
    convention: Convention | None = None

    def then(self, later: Options) -> Options:
        """Lists are appended, defines are merged, and anything else is replaced."""
        if later == _NOTHING:
            return self
        appended = ("include_dirs", "args", "dxil_args", "spirv_args", "slang_args")
        replaced = ("pipeline", "outputs", "target", "extension", "blob_extension", "convention")
        changes = {name: getattr(self, name) + getattr(later, name) for name in appended}
        changes |= {name: value for name in replaced if (value := getattr(later, name)) is not None}
        return replace(self, defines=self.defines | later.defines, **changes)

    @property
    def all_args(self) -> tuple[str, ...]:
        return ("-spirv", *self.args, *self.spirv_args) if self.target == "spirv" else self.args + self.dxil_args

    @property
    def formats(self) -> tuple[Format, ...]:
        """A blob is one file for many jobs, so it is no format of any."""
        return (
            ("binary",)
            if self.outputs is None
            else tuple(each for each in dict.fromkeys(self.outputs) if each != "blob")
        )


_NOTHING = Options()


class OptionReader:
    def __init__(self, root: str, problems: Problems, pipelines: Pipelines, exists: Callable[[str], bool]) -> None:
        self._root, self._problems, self._pipelines, self._exists = root, problems, pipelines, exists
        self._prefixes: dict[str, str] = {}

    def path(self, written: str, text: str | None = None) -> str:
        """Relative to the root. An absolute path outside it stays, since it is then the same from every checkout."""
        path = (written if text is None else text).replace("\\", "/")
        if os.path.isabs(path):
            relative = relative_path(path, self._root)
            return posixpath.normpath(path) if relative.partition("/")[0] == ".." else relative
        file = written.file if isinstance(written, Text) else ""
        if file not in self._prefixes:
            self._prefixes[file] = relative_path(folder_of(written), self._root)
        return posixpath.normpath(f"{self._prefixes[file]}/{path}")

    def require_file(self, written: str, what: str) -> str:
        path = self.path(written)
        if not self._exists(location := os.path.join(self._root, path)):
            folder, name = os.path.split(location)
            nearby = os.listdir(folder) if os.path.isdir(folder) else []
            self._problems.add(written, f"the {what} '{written}' does not exist{did_you_mean(name, nearby[:5000])}")
        # DXC would take `/Data/x.hlsl` for the option /D.
        return relative_path(path, self._root) if path.startswith("/") else path

    def macro(self, name: str) -> str:
        if not _MACRO.fullmatch(name):
            hint = "; write 'NAME: value'" if "=" in name or ":" in name else ""
            self._problems.add(name, f"'{name}' is not a macro name{hint}")
        return str(name)

    def profile(self, profile: str) -> str:
        if not _PROFILE.fullmatch(profile):
            model = "_".join(re.findall(r"\d+", profile)[:2]) or "6_6"
            choices = [each for stage in _STAGES if _PROFILE.fullmatch(each := f"{stage}_{model}")] or [
                f"{stage}_6_6" for stage in _STAGES
            ]
            self._problems.add(
                profile, f"unknown profile '{profile}'{did_you_mean(profile, choices) or '; write one like ps_6_6'}"
            )
        return str(profile)

    def _arguments(self, written: tuple[str, ...], folders: list[str]) -> tuple[str, ...]:
        """`-I` moves to the folders, so that it is relative to the config like any other."""
        sources = [(word, item) for item in written for word in arguments.split_word(item)]
        kept: list[str] = []
        position = 0
        for option in arguments.options([word for word, _ in sources]):
            item, position = sources[position][1], position + len(option.words)
            if option.name in arguments.REFUSED:
                self._problems.add(
                    item, f"the argument '{option.words[0]}' is not allowed: {arguments.REFUSED[option.name]}"
                )
            elif arguments.lacks_values(option):
                self._problems.add(item, f"the argument '{option.words[0]}' lacks its value")
            elif option.name == "I":
                folders.append(self.path(item, option.values[0]))
            elif option.name != "nologo":  # which the program takes and the library rejects
                kept += map(str, option.words)
        return tuple(kept)

    def _extension(self, extension: str | None) -> str | None:
        if extension is None:
            return None
        dotted = f".{extension.removeprefix('.')}"
        if not _EXTENSION.fullmatch(dotted):
            self._problems.add(extension, f"'{extension}' is not a file extension")
        return dotted

    def read(self, entry: Common) -> Options:
        layer = entry if isinstance(entry, Layer) else Layer()
        folders = [self.path(each) for each in layer.include_dirs]
        args, dxil_args, spirv_args = (
            self._arguments(each, folders) if each else () for each in (entry.args, layer.dxil_args, layer.spirv_args)
        )
        is_spirv = not {"-spirv", "/spirv"}.isdisjoint(args)
        return Options(
            include_dirs=tuple(folders),
            defines={self.macro(name): value if value is None else str(value) for name, value in layer.defines.items()},
            args=tuple(each for each in args if each not in ("-spirv", "/spirv")),
            dxil_args=dxil_args,
            spirv_args=spirv_args,
            slang_args=tuple(map(str, layer.slang_args)),
            pipeline=None if entry.pipeline is None else self._pipelines.resolve(cast(Node, entry.pipeline)),
            outputs=entry.outputs,
            target="spirv" if is_spirv else layer.target,
            extension=self._extension(entry.extension),
            blob_extension=self._extension(entry.blob_extension),
            convention=layer.convention,
        )
