"""Translates a ShaderMake config and command line into our config. Names and defaults are ShaderMake's."""

from __future__ import annotations

import itertools
import os
import posixpath
import re
from argparse import Namespace
from typing import Any, NamedTuple

from shaderlink.config import globs, naming
from shaderlink.config.nodes import Problems, Text
from shaderlink.diagnostics import UsageError
from shaderlink.importers.shadermake.arguments import CompilerArguments, path_from
from shaderlink.importers.shadermake.lines import Line, LineError, active_lines, expanded, within_limits
from shaderlink.importers.shadermake.options import OUTPUT_KINDS, integer, is_shader_model
from shaderlink.job import language_of

_OUTPUTS = dict(zip(OUTPUT_KINDS, ("binary", "shadermake-header", "blob", "blob-header"), strict=True), blob="blob")
_WITHOUT_A_BLOB = {"blob": "binary", "blob-header": "shadermake-header"}
_EXTENSION = re.compile(r"([\w-]*)((?:\.[\w-]+)+)")
_ABOUT_HASHES = (
    "{hash} in a permutation's name is the C++ library's string hash, as in ShaderMake. It matches a ShaderMake that "
    "was built with Microsoft's library on Windows, and with GCC's elsewhere."
)

Entry = dict[str, Any]


class Imported(NamedTuple):
    """A config as plain values, with paths relative to the ShaderMake config."""

    top: Entry
    shaders: dict[str, tuple[Text, Entry]]  # Each with the line that it came from.
    warnings: list[str]
    notes: list[str]


def _split_ending(ending: str) -> tuple[str, str]:
    """ShaderMake appends --outputExt as it is, so `_vk.spv` is a piece of the name and then an extension."""
    if not (match := _EXTENSION.fullmatch(ending)):
        raise UsageError(f"--outputExt '{ending}' does not end in a file extension, such as .bin")
    return match[1], match[2]


def _without_empty_values(keys: Entry) -> Entry:
    return {key: value for key, value in keys.items() if value}


class _Translator:
    """Translates one config under one command line."""

    def __init__(self, file: str, given: Namespace, warnings: list[str]) -> None:
        self._given, self._folder = given, os.path.dirname(os.path.abspath(file))
        self._target = (given.platform or "dxil").lower()
        self._arguments = CompilerArguments(given, self._folder, warnings)
        self._outputs = list(dict.fromkeys(name for option, name in _OUTPUTS.items() if getattr(given, option)))
        self._outputs = self._outputs or ["binary"]
        self.writes_blobs = not _WITHOUT_A_BLOB.keys().isdisjoint(self._outputs)
        self._name_ending, self._extension = _split_ending(
            f".{self._target}" if given.outputExt is None else given.outputExt
        )
        self._source_folder = self._path(given.sourceDir or ".")

    def _path(self, path: str) -> str:
        return path_from(self._folder, path, starts_at_current_folder=self._given.ignoreConfigDir)

    def top(self) -> Entry:
        is_our_default = self._target != "spirv" and self._extension == f".{self._target}"
        return _without_empty_values(
            {
                "version": "1",
                "target": None if self._target == "dxil" else self._target,
                "include_dirs": [self._path(each) for each in self._given.include],
                "defines": self._arguments.defines,
                **self._arguments.for_every_shader(),
                "outputs": self._outputs,
                "extension": None if is_our_default else self._extension,
                "blob_extension": self._extension if "blob" in self._outputs else None,
            }
        )

    def has_stage(self, line: Line) -> bool:
        return self._target != "dxbc" or line.options["profile"].partition("_")[0] not in ("lib", "ms", "as")

    def _source(self, line: Line) -> str:
        given = self._given
        source = line.source if self._source_folder == "." else posixpath.join(self._source_folder, line.source)
        if globs.is_glob(source):
            raise LineError(f"'{source}' has a wildcard, and a ShaderMake line names one file")
        if given.platform and not given.slang and language_of(source) == "slang":
            raise LineError("a source that ends in .slang needs --slang")
        return source

    def _name(self, line: Line) -> str:
        name = re.sub(r"^(\.\.?/)+", "", posixpath.splitext(line.source)[0])
        if "output" in line.options or self._given.flatten:
            name = posixpath.join(line.options.get("output", "").replace("\\", "/"), posixpath.basename(name))
        entry_point = line.options.get("entryPoint", "main")
        name += ("" if entry_point == "main" else f"_{entry_point}") + line.options.get("outputSuffix", "")
        stem = naming.output_stem(name, name, "", outside := Problems())
        if len(outside):
            raise LineError(f"'{name}' is outside the output folder; give the line a folder inside it with -o")
        # A config respells a name that Windows forbids, and the project's C++ would not find the file by its new name.
        if stem != posixpath.normpath(name.replace("\\", "/")):
            raise LineError(f"Windows allows no file '{name}'; give the line another name with -o or -s")
        return name

    def _profile(self, line: Line) -> str:
        stage, _, model = line.options["profile"].partition("_")
        if not model and not is_shader_model(model := line.options.get("shaderModel", self._given.shaderModel)):
            raise LineError(f"'{model}' is not a shader model; write one like 6_5")
        return f"{stage}_{'5_0' if self._target == 'dxbc' else model}"

    def _level(self, line: Line) -> int:
        text = line.options.get("optimization", str(self._given.optimization))
        try:
            if (level := integer(text)) >= 0:
                return level
        except ValueError:
            pass
        raise LineError(f"'{text}' is not an optimization level")

    def _files(self, line: Line, name: str) -> Entry:
        """The keys that say what a line writes. As in ShaderMake, a line without macros never gives a blob."""
        outputs, ending = self._outputs, self._name_ending
        # A config strips the extension from the end of `output`, and `_`, `-` and `.` from the end of a blob's name. If
        # the name really ends that way, an added extension is stripped instead.
        if (name + ending).endswith((self._extension, "_", "-", ".")):
            ending += self._extension
        if not line.axes:
            outputs = list(dict.fromkeys(_WITHOUT_A_BLOB.get(each, each) for each in outputs))
        elif not {"binary", "shadermake-header"}.isdisjoint(outputs):
            name += f"{{hash:{','.join(line.bare)}}}" if line.bare or "hash" in line.axes else "{hash}"
        keys = {"output": name + ending, "outputs": None if outputs == self._outputs else outputs}
        # ShaderMake leaves the `_vk` of `--outputExt _vk.spv` out of a header's variable, which our default would not.
        if self._name_ending and (self._given.header or self._given.headerBlob):
            stem, brace, placeholder = posixpath.basename(name).partition("{")
            keys["header_variable"] = f"g_{re.sub('[^A-Za-z0-9]', '_', stem)}{brace}{placeholder}_{self._target}"
        return keys

    def entry(self, line: Line) -> tuple[str, Entry]:
        source, name, profile, macros = self._source(line), self._name(line), self._profile(line), list(line.axes)
        # Only `shaderlink-shadermake` has --no-sortKeys. The config that an import prints cannot say that.
        if self._given.blob and "sortKeys" not in self._given and macros != sorted(macros):
            raise LineError(
                "the ShaderMake that had --blob finds a permutation by its macros in the order of the line, and "
                "a config's are sorted; sort them here and in the C++"
            )
        self._arguments.refuse_macros_that_the_shell_changes(line.axes)
        model = tuple(int(each) for each in re.findall(r"\d{1,9}", profile))
        entry_point = line.options.get("entryPoint", "main")
        entry = {
            "source": source,
            "language": "slang" if self._given.slang and language_of(source) != "slang" else None,
            "profile": profile,
            "entry": None if entry_point == "main" else entry_point,
            **self._arguments.for_line(line.options, macros, self._level(line), model),
            "permutations": line.axes,
            **self._files(line, name),
        }
        return name, _without_empty_values(entry)


class _Shaders:
    """Gathers the entries of a config. Lines may share a name, and may repeat each other's permutations."""

    def __init__(self, *, writes_blobs: bool) -> None:
        self.entries: dict[str, tuple[Text, Entry]] = {}
        self._writes_blobs = writes_blobs
        self._by_name: dict[str, list[Entry]] = {}
        # The permutations seen so far, by the text of an entry without the values of its axes.
        self._permutations: dict[str, set[tuple[str, ...]]] = {}

    def _without_repeats(self, entry: Entry) -> Entry | None:
        """Exclude the permutations that an earlier line already gave. Returns None if the entry has no others.

        ShaderMake compiles such a permutation twice into one file, but in a config two jobs may not share an output.
        """
        axes = dict(sorted(entry.get("permutations", {}).items()))
        earlier = self._permutations.setdefault(repr(entry | {"permutations": list(axes)}), set())
        own = set(itertools.product(*axes.values()))
        repeated = sorted(own & earlier)
        earlier |= own
        if len(repeated) == len(own):
            return None
        return entry | {"exclude": [dict(zip(axes, each, strict=True)) for each in repeated]} if repeated else entry

    def add(self, text: Text, name: str, entry: Entry) -> None:
        others = self._by_name.setdefault(name, [])
        if others and self._writes_blobs and ("permutations" in entry) != ("permutations" in others[0]):
            raise LineError(f"'{name}' cannot be a blob, because only some of its lines have a -D")
        if (new := self._without_repeats(entry)) is None:
            return
        others.append(new)
        key = f"{name}-{len(others)}" if others[1:] else name
        while key in self.entries:  # A source may itself be called `blur-2`.
            key += "_"
        if new["output"] == key:
            del new["output"]
        self.entries[key] = (text, new)


def import_config(file: str, given: Namespace) -> Imported:
    """Translate a ShaderMake config. `given` is ShaderMake's command line, as `options.py` parses it."""
    problems = Problems()
    translator = _Translator(file, given, problems.warnings)
    shaders = _Shaders(writes_blobs=translator.writes_blobs)
    for text in within_limits(active_lines(file, given.define, problems), problems):
        # After an error, only the first shader of each line is translated. That shows most of a line's mistakes, and
        # the user need not wait for a million shaders to see them.
        how_many = 1 if len(problems) else None
        try:
            for line in filter(translator.has_stage, itertools.islice(expanded(text), how_many)):
                shaders.add(text, *translator.entry(line))
        except LineError as error:
            problems.add(text, str(error))
    problems.raise_if_any()
    has_hashes = any("{hash" in each.get("output", "") for _, each in shaders.entries.values())
    return Imported(translator.top(), shaders.entries, problems.warnings, [_ABOUT_HASHES] if has_hashes else [])
