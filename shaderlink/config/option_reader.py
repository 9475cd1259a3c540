"""Checks the options of one layer of a config: the top level, a shader, a link or a variant."""

from __future__ import annotations

import os
import posixpath
import re
import sys
from collections.abc import Callable
from typing import cast

from shaderlink.compilers.slang import arguments as slang_arguments
from shaderlink.config.arguments import checked_arguments
from shaderlink.config.budgets import read_budget
from shaderlink.config.model import Common, Layer, Variant
from shaderlink.config.nodes import Node, Problems, Text, folder_of
from shaderlink.config.options import Options, Outputs
from shaderlink.config.outputs import read_outputs
from shaderlink.config.pipelines import Pipelines
from shaderlink.config.targets import MAX_SLOT
from shaderlink.diagnostics import did_you_mean
from shaderlink.files import absolute_path, fingerprint, relative_path
from shaderlink.job import TRANSLATED

_MACRO = re.compile(r"[A-Za-z_]\w*(\([\w, .]*\))?", re.ASCII)
_STAGES = ("vs", "ps", "cs", "gs", "hs", "ds", "ms", "as", "lib")
PROFILE = re.compile(rf"(?:{'|'.join(_STAGES)})_[456]_\d\d?|lib_6_x|[vp]s_4_0_level_9_[13]|rootsig_1_[01]")
SHADER_MODEL = re.compile(r"[456][_.]\d\d?")
_EXTENSION = re.compile(r"(?:\.[\w-]+)+")


class OptionReader:
    """Checks the keys of a layer, and makes its paths relative to `root`, the folder of the main config."""

    def __init__(
        self,
        root: str,
        problems: Problems,
        pipelines: Pipelines,
        exists: Callable[[str], bool],
        fingerprints: dict[str, int],
    ) -> None:
        self._root, self._problems, self._pipelines, self._exists = root, problems, pipelines, exists
        self._fingerprints = fingerprints
        self._prefixes: dict[str, str] = {}
        self._read_outputs: dict[tuple[int, ...], Outputs] = {}

    def joined(self, folder: str, path: str, start: str = "") -> str:
        """Join and normalise two paths. A relative result starts at the folder `start`.

        If `a` is a symbolic link, `a/../b` is not the same as `b`, so such a path keeps its `..`.
        """
        whole = posixpath.join(folder.replace(os.sep, "/"), path)
        parts = whole.split("/")
        for index, part in enumerate(parts):
            if part != ".." or sys.platform == "win32":  # Windows drops `a/..` before it looks at `a`.
                continue
            left = os.path.join(start, posixpath.normpath("/".join(parts[:index]) or "."))
            if os.path.basename(left) not in (".", ".."):
                self._fingerprints.setdefault(absolute_path(left), fingerprint(left))
                if os.path.islink(left):
                    kept = "/".join(each for each in parts if each not in ("", "."))
                    return f"/{kept}" if whole.startswith("/") else kept
        return posixpath.normpath(whole)

    def path(self, written: str, text: str | None = None) -> str:
        """Make the path `written` relative to the root.

        If `text` is given, it is the path, and `written` only says which config file has it. An absolute path outside
        the root stays absolute, since it is then the same from every checkout.
        """
        path = (written if text is None else text).replace("\\", "/")
        if os.path.isabs(path):
            relative = relative_path(path, self._root)
            return self.joined("", path) if relative.partition("/")[0] == ".." else relative
        file = written.file if isinstance(written, Text) else ""
        if file not in self._prefixes:
            self._prefixes[file] = relative_path(folder_of(written), self._root)
        return self.joined(self._prefixes[file], path, self._root)

    def report_missing(self, written: str, what: str, location: str) -> None:
        folder, name = os.path.split(location)
        try:
            nearby = os.listdir(folder or ".")
            cause = f"does not exist{did_you_mean(name, nearby[:5000])}"
        except (FileNotFoundError, NotADirectoryError):
            cause = "does not exist"
        except OSError as error:
            cause = f"cannot be read: {error.strerror}"
        self._problems.add(written, f"the {what} '{written}' {cause}")

    def require_file(self, written: str, what: str) -> str:
        path = self.path(written)
        if not self._exists(location := os.path.join(self._root, path)):
            self.report_missing(written, what, location)
        # DXC would take `/Data/x.hlsl` for the option /D.
        return relative_path(path, self._root) if path.startswith("/") else path

    def macro(self, name: str) -> str:
        if not _MACRO.fullmatch(name):
            hint = "; write 'NAME: value'" if "=" in name or ":" in name else ""
            self._problems.add(name, f"'{name}' is not a macro name{hint}")
        return str(name)

    def profile(self, profile: str) -> str:
        if not PROFILE.fullmatch(profile):
            model = "_".join(re.findall(r"\d+", profile)[:2]) or "6_6"
            with_that_model = [each for stage in _STAGES if PROFILE.fullmatch(each := f"{stage}_{model}")]
            choices = with_that_model or [f"{stage}_6_6" for stage in _STAGES]
            self._problems.add(
                profile, f"unknown profile '{profile}'{did_you_mean(profile, choices) or '; write one like ps_6_6'}"
            )
        return str(profile)

    def _slang_arguments(self, written: tuple[str, ...]) -> tuple[str, ...]:
        words = tuple(map(str, written))
        for word in written:
            if why := slang_arguments.why_refused(word):
                self._problems.add(word, f"the Slang argument '{word}' is not allowed: {why}")
        handed_on = set(slang_arguments.handed_to_dxc(words))
        checked_arguments([word for word in written if word in handed_on], "slang_args", self.path, self._problems)
        return words

    def _extension(self, extension: str | None) -> str | None:
        if extension is None:
            return None
        dotted = f".{extension.removeprefix('.')}"
        if not _EXTENSION.fullmatch(dotted):
            self._problems.add(extension, f"'{extension}' is not a file extension")
        return dotted

    def _shader_model(self, model: str | None) -> str | None:
        if model is not None and not SHADER_MODEL.fullmatch(model):
            self._problems.add(model, f"'{model}' is not a shader model; write one like 6_6")
        return model and model.replace(".", "_")

    def _outputs(self, items: tuple[object, ...]) -> Outputs:
        """Read each list once. A YAML alias gives many entries the same list, and loading its writers is slow."""
        if (key := tuple(map(id, items))) not in self._read_outputs:
            self._read_outputs[key] = read_outputs(
                cast(tuple[Node, ...], items), self._pipelines.plugins, self._problems
            )
        return self._read_outputs[key]

    def read(self, entry: Common) -> Options:
        layer = entry if isinstance(entry, Layer) else Layer()
        folders: list[tuple[str, str | None]] = [(self.path(each), None) for each in layer.include_dirs]
        place = "args" if isinstance(entry, Layer) else "link"
        args = checked_arguments(entry.args, place, self.path, self._problems)
        by_target = {
            target: checked_arguments(getattr(layer, f"{target}_args"), f"{target}_args", self.path, self._problems)
            for target in ("dxil", "spirv", "dxbc")
        }
        folders += [(folder, None) for folder in args.folders]
        folders += [(folder, target) for target, checked in by_target.items() for folder in checked.folders]
        translations = tuple((each, getattr(layer, each)) for each in TRANSLATED if getattr(layer, each))
        for name, slot in (pair for _, options in translations for pair in options.slots.items()):
            if not 0 <= slot <= MAX_SLOT:
                self._problems.add(name, f"the slot of '{name}' must be from 0 to {MAX_SLOT}")
        return Options(
            include_dirs=tuple(folders),
            defines={self.macro(name): value if value is None else str(value) for name, value in layer.defines.items()},
            args=args.words,
            dxil_args=by_target["dxil"].words,
            spirv_args=by_target["spirv"].words,
            dxbc_args=by_target["dxbc"].words,
            translations=translations,
            slang_args=self._slang_arguments(layer.slang_args) if layer.slang_args else (),
            pipeline=None if entry.pipeline is None else self._pipelines.resolve(cast(Node, entry.pipeline)),
            outputs=None if entry.outputs is None else self._outputs(entry.outputs),
            target="spirv" if args.asks_for_spirv and layer.target not in TRANSLATED else layer.target,
            extension=self._extension(entry.extension),
            blob_extension=self._extension(entry.blob_extension),
            convention=layer.convention,
            output=entry.output,
            header_variable=entry.header_variable,
            header_extension=self._extension(entry.header_extension),
            profile=self.profile(entry.profile) if isinstance(entry, Variant) and entry.profile else None,
            shader_model=self._shader_model(entry.shader_model),
            budget=read_budget(entry.budget, self._problems),
        )
