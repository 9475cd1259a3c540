"""Translates a ShaderMake config and command line into our config. Names and defaults are ShaderMake's."""

from __future__ import annotations

import os
import posixpath
import re
from argparse import Namespace
from collections.abc import Iterator
from typing import Any, NamedTuple

from shaderlink.compilers.dxc.arguments import read_arguments
from shaderlink.config.nodes import Problems, Text
from shaderlink.config.shadermake_lines import Line, LineError, active_lines, expanded, words_of
from shaderlink.config.shadermake_options import SHIFTS
from shaderlink.diagnostics import UsageError
from shaderlink.files import relative_path

_SHIFTED_SPACES = 8
_LEVELS = ("-Od", "-O1", "-O2", "-O3")
_OUTPUTS = {"binary": "binary", "header": "shadermake-header", "binaryBlob": "blob", "headerBlob": "blob-header"}
_WITHOUT_A_BLOB = {"blob": "binary", "blob-header": "shadermake-header"}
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


def _spirv_arguments(given: Namespace) -> Iterator[str]:
    if not given.slang:
        yield f"-fspv-target-env=vulkan{given.vulkanVersion}"
        yield from (f"-fspv-extension={each}" for each in ("SPV_EXT_descriptor_indexing", "KHR", *given.spirvExt))
    yield from [f"-fvk-use-{given.vulkanMemoryLayout}-layout"] * bool(given.vulkanMemoryLayout)
    for space in () if given.noRegShifts else range(_SHIFTED_SPACES):
        yield from (f"-fvk-{kind}-shift {getattr(given, f'{kind}RegShift')} {space}" for kind in SHIFTS)


class _Translator:
    """Translates one config under one command line."""

    def __init__(self, file: str, given: Namespace) -> None:
        self._given, self._folder = given, os.path.dirname(os.path.abspath(file))
        self._target = (given.platform or "dxil").lower()
        self._is_spirv = self._target == "spirv"
        self.outputs = [name for option, name in _OUTPUTS.items() if getattr(given, option)] or ["binary"]
        self._defines = {
            name: value if equals else "1" for name, equals, value in (each.partition("=") for each in given.define)
        }

    def _path(self, path: str, *, from_current_folder: bool) -> str:
        return (
            relative_path(path, self._folder)
            if from_current_folder and not os.path.isabs(path)
            else path.replace("\\", "/")
        )

    def _custom(self, text: str) -> list[str]:
        """ShaderMake pastes these into a shell command, so their paths start from the current folder."""
        words: list[str] = []
        for each in read_arguments(words_of(text)):
            is_path = each.option and each.option.reads in ("file", "folder") and each.values and not self._given.slang
            words += (each.with_value(self._path(each.values[0], from_current_folder=True)) if is_path else each).words
        return words

    def top(self) -> Entry:
        given, custom = self._given, self._custom(" ".join(self._given.compilerOptions))
        switches = {
            "-WX": given.WX,
            "-all_resources_bound": given.allResourcesBound and not given.slang,
            "-Zpr": given.matrixRowMajor,
            "-HV 2021": given.hlsl2021 and not given.slang,
            "-Zi": given.PDB or given.embedPDB,
            "-Zsb": (given.PDB or given.embedPDB) and not given.slang,
            "-Qembed_debug": given.embedPDB and not given.slang,
            "-Qstrip_reflect": given.stripReflection and not (self._is_spirv or given.slang),
            "-Fd PDB/": given.PDB and not (self._is_spirv or given.slang),
        }
        # These keys come after a shader's `args`, as the custom options come after its level.
        last_key, for_dxc = f"{self._target}_args", [] if given.slang else custom
        extension = given.outputExt or (".spirv" if self._is_spirv else "")
        top = {
            "version": "1",
            "target": self._target.removeprefix("dxil"),
            "include_dirs": [self._path(each, from_current_folder=given.ignoreConfigDir) for each in given.include],
            "defines": self._defines,
            "args": [word for word, is_on in switches.items() if is_on],
            last_key: [*(_spirv_arguments(given) if self._is_spirv else ()), *for_dxc],
            "slang_args": [*["-fvk-use-entrypoint-name"] * self._is_spirv, *custom] if given.slang else [],
            "outputs": self.outputs,
            "extension": extension,
            "blob_extension": (extension or f".{self._target}") * ("blob" in self.outputs),
        }
        return {key: value for key, value in top.items() if value}

    def _name(self, line: Line) -> str:
        name = re.sub(r"^(\.\.?/)+", "", posixpath.splitext(line.source)[0])
        if "output" in line.options or self._given.flatten:
            name = posixpath.join(line.options.get("output", "").replace("\\", "/"), posixpath.basename(name))
        entry_point = line.options.get("entryPoint", "main")
        return name + ("" if entry_point == "main" else f"_{entry_point}") + line.options.get("outputSuffix", "")

    def _arguments(self, line: Line, profile: str) -> list[str]:
        level = line.options.get("optimization", str(self._given.optimization))
        if not re.fullmatch(r"[0-9]{1,9}", level):
            raise LineError(f"'{level}' is not an optimization level")
        model = [int(each) for each in re.findall(r"\d{1,9}", profile)]
        return [
            *(f"-D{name}={value}" for name, value in self._defines.items() if name in line.axes),  # The command's win.
            *_LEVELS[int(level) : int(level) + 1] * (int(level) < 3),
            *["-enable-16bit-types"] * (model >= [6, 2] and not self._given.slang),
        ]

    def has_stage(self, line: Line) -> bool:
        return self._target != "dxbc" or line.options["profile"].partition("_")[0] not in ("lib", "ms", "as")

    def entry(self, line: Line) -> tuple[str, Entry]:
        given, options, name = self._given, line.options, self._name(line)
        if given.slang != line.source.lower().endswith(".slang") and given.platform:
            raise LineError(
                "only a source whose name ends in .slang goes to Slang, so --slang must agree with its name"
            )
        profile = options["profile"]
        profile = profile if "_" in profile else f"{profile}_{options.get('shaderModel', given.shaderModel)}"
        profile = f"{profile.partition('_')[0]}_5_0" if self._target == "dxbc" else profile
        folder = self._path(given.sourceDir or ".", from_current_folder=given.ignoreConfigDir)
        outputs = (
            self.outputs if line.axes else list(dict.fromkeys(_WITHOUT_A_BLOB.get(each, each) for each in self.outputs))
        )
        has_own_files = line.axes and not {"binary", "shadermake-header"}.isdisjoint(outputs)
        custom = {kind: self._custom(options.get(f"compilerOptions{kind.upper()}", "")) for kind in ("dxil", "spirv")}
        entry = {
            "source": line.source if folder == "." else posixpath.join(folder, line.source),
            "profile": profile,
            "entry": options.get("entryPoint", "main").removeprefix("main") and options["entryPoint"],
            "args": self._arguments(line, profile),
            **(
                {"slang_args": custom["spirv" if self._is_spirv else "dxil"]}
                if given.slang
                else {f"{kind}_args": words for kind, words in custom.items()}
            ),
            "permutations": line.axes,
            "output": has_own_files and name + (f"{{hash:{','.join(line.bare)}}}" if line.bare else "{hash}"),
            "outputs": outputs != self.outputs and outputs,
        }
        return name, {key: value for key, value in entry.items() if value}


def import_config(file: str, given: Namespace) -> Imported:
    """`given` has the options of `shadermake_options`."""
    if given.vulkanMemoryLayout and given.platform != "SPIRV":
        raise UsageError("--vulkanMemoryLayout needs -p SPIRV")
    problems, translator = Problems(), _Translator(file, given)
    try:
        imported = Imported(translator.top(), {}, problems.warnings, [])
    except LineError as error:
        raise UsageError(f"-X: {error}") from None
    alike: dict[str, list[Entry]] = {}
    for text in active_lines(file, given.define, problems):
        try:
            for name, entry in map(translator.entry, filter(translator.has_stage, expanded(text))):
                others = alike.setdefault(name, [])
                if (
                    others
                    and not {"blob", "blob-header"}.isdisjoint(translator.outputs)
                    and ("permutations" in entry) != ("permutations" in others[0])
                ):
                    raise LineError(f"'{name}' cannot be a blob, because only some of its lines have a -D")
                if entry not in others[-8:]:
                    others.append(entry)
                    key = f"{name}-{len(others)}" if others[1:] else name
                    imported.shaders[key] = (
                        text,
                        entry if key == name else {**entry, "output": entry.get("output", name)},
                    )
        except LineError as error:
            problems.add(text, str(error))
    problems.raise_if_any()
    imported.notes.extend(
        [_ABOUT_HASHES] * any("{hash" in each.get("output", "") for _, each in imported.shaders.values())
    )
    return imported
