"""The arguments that ShaderMake gives DXC, FXC and Slang, under the keys of our config."""

from __future__ import annotations

import os
import re
import shlex
import sys
from argparse import Namespace
from collections.abc import Iterator

from shaderlink.compilers.arguments import read_arguments
from shaderlink.diagnostics import UsageError
from shaderlink.files import relative_path
from shaderlink.importers.shadermake.lines import LineError, words_of
from shaderlink.importers.shadermake.options import SHIFTS

Keys = dict[str, list[str]]

_SHIFTED_SPACES = 8
_LEVELS = ("-Od", "-O1", "-O2", "-O3")
_IS_WINDOWS = sys.platform == "win32"
_EXPANSION = r"%\w+%" if _IS_WINDOWS else r"\$[\w{(]\w*|`"
_EXPANSION_OR_QUOTING = re.compile(_EXPANSION if _IS_WINDOWS else rf"{_EXPANSION}|['\\]")
# These options are refused in `-X` and in a line's own compiler options, and each maps to what to use instead. They
# decide which shader is compiled or where a file goes, and that must be known before any compiler runs.
_NOT_CUSTOM = {"T": "the line's -T and -m", "E": "the line's -E", "Fo": "-o", "Fh": "--header", "Fd": "--PDB"}
_SLANG_LAYOUTS = {"scalar": "-force-glsl-scalar-layout", "gl": "-fvk-use-gl-layout"}


def shell_words(text: str) -> list[str]:
    """The words that the compiler gets for a text that ShaderMake pastes into a shell command."""
    if expansion := re.search(_EXPANSION, text):
        raise LineError(f"ShaderMake has the shell expand '{expansion[0]}', and no shell runs here; write its value")
    if _IS_WINDOWS:
        return [word.replace("\0", '"') for word in words_of(text.replace('\\"', "\0"))]
    try:
        return shlex.split(text)
    except ValueError:
        raise LineError("a quote is never closed, or a backslash stands last") from None


def path_from(folder: str, path: str, *, starts_at_current_folder: bool) -> str:
    """A path as a config in `folder` spells it."""
    if starts_at_current_folder and not os.path.isabs(path):
        return relative_path(path, folder)
    return path.replace("\\", "/")


def _chosen(switches: dict[str, bool]) -> list[str]:
    return [word for word, is_on in switches.items() if is_on]


class CompilerArguments:
    """The compiler's arguments for one ShaderMake command line, `given`. `folder` is the folder of its config."""

    def __init__(self, given: Namespace, folder: str, warnings: list[str]) -> None:
        self._given, self._folder, self._warnings = given, folder, warnings
        self._target = (given.platform or "dxil").lower()
        # With --useAPI, ShaderMake called FXC's library with flags of its own choice, and started no shell.
        self._calls_fxcs_library = given.useAPI and self._target == "dxbc"
        self._refuse_what_cannot_be_done()
        self.defines = dict(map(self._define, given.define))
        self._custom = self._custom_of_command()

    def _refuse_what_cannot_be_done(self) -> None:
        given = self._given
        if given.vulkanMemoryLayout and self._target != "spirv":
            raise UsageError("--vulkanMemoryLayout needs -p SPIRV")
        if given.slang and self._target == "dxbc":
            raise UsageError("--slang cannot be used with -p DXBC, because Slang is not compiled to DXBC here")
        if given.hlsl2021 and self._target == "dxbc" and not self._calls_fxcs_library:
            raise UsageError("--hlsl2021 cannot be used with -p DXBC, because FXC has no HLSL 2021")

    def _define(self, text: str) -> tuple[str, str]:
        """The name and value of a `-D`, less the level of quotes that ShaderMake's shell would remove.

        A text that the shell would split into several words is kept whole.
        """
        try:
            words = [text] if self._given.useAPI else shell_words(text)
        except LineError as error:
            raise UsageError(f"-D {text}: {error}") from None
        name, equals, value = (words[0] if len(words) == 1 else text).partition("=")
        return name, value if equals else "1"

    def refuse_macros_that_the_shell_changes(self, axes: dict[str, list[str]]) -> None:
        """Raise LineError for a macro whose value the shell would change.

        For a line's `-D Q='1'`, ShaderMake puts `Q='1'` into the blob's key but compiles with `Q=1`. Our keys hold the
        value that is compiled, so we cannot do the same.
        """
        if self._given.useAPI:  # ShaderMake then starts no shell.
            return
        for macro, values in axes.items():
            if found := _EXPANSION_OR_QUOTING.search(" ".join(values)):
                raise LineError(
                    f"ShaderMake has the shell read the {found[0]} in the value of {macro}, and no shell runs here; "
                    "write the value as the compiler is to get it"
                )

    def _custom_of_command(self) -> list[str]:
        if self._given.compilerOptions and self._calls_fxcs_library:
            self._warnings.append("as in ShaderMake, -X has no effect with --useAPI and -p DXBC")
            return []
        try:
            return self._custom_words(" ".join(self._given.compilerOptions))
        except LineError as error:
            raise UsageError(f"-X: {error}") from None

    def _custom_words(self, text: str) -> list[str]:
        """Split custom options, such as those of `-X`, into words.

        Their paths are relative to the current folder, where ShaderMake runs the compiler, and are made relative to the
        config.
        """
        if not text:
            return []
        words: list[str] = []
        for each in read_arguments(shell_words(text)):
            if each.name in _NOT_CUSTOM and not self._given.slang:
                raise LineError(f"-{each.name} cannot be a custom option; use {_NOT_CUSTOM[each.name]}")
            reads = each.option.reads if each.option and each.values else ""
            if reads == "folder" or (reads == "file" and not self._given.slang):
                words += each.with_value(path_from(self._folder, each.values[0], starts_at_current_folder=True)).words
            else:
                words += each.words
        return words

    def _shifts(self) -> Iterator[str]:
        if self._given.noRegShifts:
            return
        for space in range(_SHIFTED_SPACES):
            yield from (f"-fvk-{kind}-shift {getattr(self._given, f'{kind}RegShift')} {space}" for kind in SHIFTS)

    def _for_spirv(self) -> Iterator[str]:
        given = self._given
        yield f"-fspv-target-env=vulkan{given.vulkanVersion}"
        yield from (f"-fspv-extension={each}" for each in ("SPV_EXT_descriptor_indexing", "KHR", *given.spirvExt))
        if given.vulkanMemoryLayout:
            yield f"-fvk-use-{given.vulkanMemoryLayout}-layout"
        yield from self._shifts()

    def _for_dxc_or_fxc(self) -> Keys:
        given, is_spirv = self._given, self._target == "spirv"
        embeds_pdb = given.embedPDB and not self._calls_fxcs_library
        switches = {
            "-WX": given.WX,
            "-all_resources_bound": given.allResourcesBound,
            "-Zpr": given.matrixRowMajor,
            "-HV 2021": given.hlsl2021 and not self._calls_fxcs_library,
            "-Zi": given.PDB or embeds_pdb,
            "-Zsb": given.PDB or embeds_pdb,
            "-Qembed_debug": embeds_pdb,
            "-Qstrip_reflect": given.stripReflection and not is_spirv,
            "-Qstrip_debug": given.stripReflection and self._calls_fxcs_library,
            "-Fd PDB/": given.PDB and not is_spirv,
        }
        # ShaderMake puts the custom options after a line's `-O`, so they override it. Here they go under a key such as
        # `dxil_args`, because that comes after a shader's `args`.
        last = [*(self._for_spirv() if is_spirv else ()), *self._custom]
        return {"args": _chosen(switches), f"{self._target}_args": last}

    def _for_slang(self) -> Keys:
        given = self._given
        words = ["-lang", "hlsl", "-unscoped-enum"] if given.slangHLSL else []
        if given.WX:
            words += ["-warnings-as-errors", "all"]
        if given.PDB or given.embedPDB:
            words.append("-g")
        if given.vulkanMemoryLayout == "dx":
            self._warnings.append(
                "as in ShaderMake, --vulkanMemoryLayout dx has no effect with --slang; -X -fvk-use-dx-layout has"
            )
        elif given.vulkanMemoryLayout:
            words.append(_SLANG_LAYOUTS[given.vulkanMemoryLayout])
        return {
            "args": _chosen({"-Zpr": given.matrixRowMajor}),
            "spirv_args": list(self._shifts()) if self._target == "spirv" else [],
            "slang_args": words,
        }

    def for_every_shader(self) -> Keys:
        return self._for_slang() if self._given.slang else self._for_dxc_or_fxc()

    def for_line(self, options: dict[str, str], macros: list[str], level: int, model: tuple[int, ...]) -> Keys:
        """The arguments for a line of the config that has these `options` and `macros`. `model` is such as (6, 5)."""
        words = []
        if not self._calls_fxcs_library:
            # If the command and the line define the same macro, ShaderMake passes the command's last, so it wins.
            words = [f"-D{name}={value}" for name, value in self.defines.items() if name in macros]
        # An import without -p keeps the options of both platforms, since the user may add a variant for each.
        targets = [self._target] if self._given.platform or self._given.slang else ["dxil", "spirv"]
        own = {each: self._custom_words(options.get(f"compilerOptions{each.upper()}", "")) for each in targets}
        level = min(level, 3)
        if self._given.slang:
            return {"args": words, "slang_args": [f"-O{level}", *self._custom, *own[self._target]]}
        if level < 3 or self._target == "dxbc":  # DXC's own default is level 3, and FXC's is level 1.
            words.append(_LEVELS[level])
        if model >= (6, 2):
            words.append("-enable-16bit-types")
        return {"args": words, **{f"{target}_args": custom for target, custom in own.items()}}
