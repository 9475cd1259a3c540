"""Translates the `FxCompile` items of a Visual Studio project. Each of its configurations becomes a variant."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from typing import Any

from shaderlink.config.msbuild import Item, Project
from shaderlink.config.shadermake_lines import LineError, words_of
from shaderlink.diagnostics import UsageError

_STAGES = {
    "vertex": "vs", "pixel": "ps", "geometry": "gs", "hull": "hs", "domain": "ds", "compute": "cs", "library": "lib",
    "mesh": "ms", "amplification": "as", "rootsignature": "rootsig",
}  # fmt: skip
_SWITCHES = {
    "DisableOptimizations": "-Od", "EnableDebuggingInformation": "-Zi", "TreatWarningAsError": "-WX",
    "AllResourcesBound": "-all_resources_bound",
}  # fmt: skip
_SHARED_KEYS = ("include_dirs", "defines", "args")
# What the properties that name a folder stand for. Outputs go below one folder, and each configuration has its own.
_OUTPUT_FOLDERS = re.compile(r"^\$\((?:OutDir|IntDir|IntermediateOutputPath|TargetDir)\)[\\/]*", re.IGNORECASE)

Entry = dict[str, Any]


def _items(text: str) -> list[str]:
    return [each.strip() for each in text.split(";") if each.strip()]


class _Translator:
    """Translates the items of one project, and notes what it cannot."""

    def __init__(self, file: str) -> None:
        self._file = file
        self.warnings: list[str] = []

    def _warn(self, item: Item, text: str) -> None:
        self.warnings.append(f"{self._file}:{item.line}: {text}")

    def _is_known(self, item: Item, text: str) -> bool:
        if unknown := re.search(r"[$%@]\([^)]*\)", text):
            self._warn(item, f"'{text}' is left out, because only Visual Studio knows {unknown[0]}")
        return not unknown

    def _compile(self, item: Item) -> Entry | None:
        stage, model = _STAGES.get(item.get("ShaderType").lower()), item.get("ShaderModel")
        if not (
            stage
            and (
                version := re.search(
                    r"(\d)[._](0_level_9_[13]|\d+|x)", model or ("1.1" if stage == "rootsig" else "6.0")
                )
            )
        ):
            self._warn(
                item,
                f"{item.path} is left out: DXC has no profile for '{item.get('ShaderType')} {model}'",
            )
            return None
        if stage != "rootsig" and not model:
            self._warn(item, f"{item.path} has no ShaderModel, and becomes DXIL of shader model 6.0")
        root_signature = [f"-setrootsignature={each}" for each in [item.get("SetRootSignature")] if each]
        try:
            more = [each for each in words_of(item.get("AdditionalOptions")) if self._is_known(item, each)]
        except LineError as error:
            raise UsageError(f"{self._file}:{item.line}: error: in AdditionalOptions, {error}") from None
        defines = (
            each.partition("=") for each in _items(item.get("PreprocessorDefinitions")) if self._is_known(item, each)
        )
        folders = (each for each in _items(item.get("AdditionalIncludeDirectories")) if self._is_known(item, each))
        entry_point = item.get("EntryPointName")
        return {
            "source": item.path,
            "profile": f"{stage}_{version[1]}_{version[2]}",
            "target": "dxbc" if stage != "rootsig" and version[1] < "6" else "",  # Visual Studio gives those to FXC.
            "entry": entry_point if entry_point != "main" and stage != "lib" else "",
            "include_dirs": [posixpath.normpath(each.replace("\\", "/")) for each in folders],
            "defines": {name: value if equals else "1" for name, equals, value in defines},
            "args": [
                *(word for name, word in _SWITCHES.items() if item.get(name).lower() == "true"),
                *(word for each in root_signature for word in each.split("=", 1)),
                *more,
            ],
        }

    def _place(self, item: Item, written: str) -> tuple[str, str]:
        """A file's path in the output folder, as a stem and an extension."""
        path = posixpath.normpath(_OUTPUT_FOLDERS.sub("", written).replace("\\", "/"))
        if re.search(r"\$\(|^\.\./|^/|:", path):
            self._warn(item, f"'{written}' is outside the output folder, so only its file name is kept")
            path = re.split(r"[/)]", path)[-1]
        stem, extension = posixpath.splitext(path)
        return f"{{variant}}/{stem}", extension

    def entries(self, item: Item) -> Iterator[tuple[str, Entry]]:
        """One for each file, since they may lie in different folders. They share one compile."""
        is_built = item.get("ExcludedFromBuild").lower() != "true" and self._is_known(item, item.path)
        if not (is_built and (entry := self._compile(item))):
            return
        name = re.sub(r"^(\.\./)+", "", posixpath.splitext(item.path)[0])
        if written := item.get("ObjectFileOutput"):
            stem, extension = self._place(item, written)
            yield name, entry | {"output": stem, "extension": extension or ".cso"}
        if written := item.get("HeaderFileOutput"):
            stem, extension = self._place(item, written)
            variable = item.get("VariableName") or f"g_{item.get('EntryPointName') or 'main'}"
            header = {
                "output": stem,
                "outputs": ["c-header"],
                "header_extension": extension,
                "header_variable": variable,
            }
            yield f"{name}-header", entry | header
        if item.get("AssemblerOutput") not in ("", "NoListing") and (written := item.get("AssemblerOutputFile")):
            self._warn(item, f"the listing '{written}' is left out; the output 'llvm' gives one")


def _hoisted(entries: list[Entry]) -> Entry:
    """Take out of the entries what all have in common. A variant's lists come after a shader's own."""
    common = {
        key: entries[0][key]
        for key in _SHARED_KEYS
        if entries and all(each[key] == entries[0][key] for each in entries)
    }
    for entry in entries:
        for key in common:
            del entry[key]
    return {key: value for key, value in common.items() if value}


def import_project(file: str) -> tuple[Entry, list[str]]:
    """The config, with paths relative to the project, and the warnings."""
    project, translator = Project(file), _Translator(file)
    has_one_platform = len({platform for _, platform in project.configurations}) == 1
    variants: dict[str, Entry] = {}
    forms: dict[str, list[tuple[Entry, list[str]]]] = {}  # By shader, each form that it has and in which variants.
    for configuration, platform in project.configurations:
        variant = configuration if has_one_platform else f"{configuration}-{platform}"
        entries = [each for item in project.items(configuration, platform) for each in translator.entries(item)]
        variants[variant] = _hoisted([entry for _, entry in entries])
        for name, entry in entries:
            known, trimmed = forms.setdefault(name, []), {key: value for key, value in entry.items() if value}
            if all(form != trimmed for form, _ in known):
                known.append((trimmed, []))
            next(names for form, names in known if form == trimmed).append(variant)
    if not forms:
        raise UsageError(
            "\n".join([*translator.warnings, f"{file}: error: it has no FxCompile item that DXC can build"])
        )
    shaders = {
        f"{name}-{index}" if index > 1 else name: form | ({} if names == list(variants) else {"variants": names})
        for name, known in forms.items()
        for index, (form, names) in enumerate(known, start=1)
    }
    return {"version": "1", "variants": variants, "shaders": shaders}, list(
        dict.fromkeys(project.warnings + translator.warnings)
    )
