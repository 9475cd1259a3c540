"""Turns one `FxCompile` item into the command line that Visual Studio would run, and that into entries of a config."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Callable, Iterator
from typing import Any

from shaderlink.compilers.arguments import Argument, dashed_spelling, read_arguments
from shaderlink.compilers.fxc.arguments import KNOWN as KNOWN_TO_FXC
from shaderlink.config.option_reader import PROFILE
from shaderlink.files import relative_as_text
from shaderlink.importers.additional_options import additional_arguments
from shaderlink.importers.msbuild.items import Item
from shaderlink.importers.msbuild.overlay import as_on_disk
from shaderlink.importers.msbuild.project import Configuration
from shaderlink.job import EXTENSIONS, language_of

Entry = dict[str, Any]

_STAGES = {
    "vertex": "vs", "pixel": "ps", "geometry": "gs", "hull": "hs", "domain": "ds", "compute": "cs", "library": "lib",
    "mesh": "ms", "amplification": "as", "rootsignature": "rootsig",
}  # fmt: skip
_SWITCHES = {
    "DisableOptimizations": "-Od", "EnableDebuggingInformation": "-Zi", "TreatWarningAsError": "-WX",
    "AllResourcesBound": "-all_resources_bound",
    "EnableUnboundedDescriptorTables": "-enable_unbounded_descriptor_tables",
}  # fmt: skip
_VALUES = {
    "EntryPointName": "-E", "ObjectFileOutput": "-Fo", "HeaderFileOutput": "-Fh", "VariableName": "-Vn",
    "SetRootSignature": "-setrootsignature",
}  # fmt: skip
_LISTS = {"PreprocessorDefinitions": "-D", "AdditionalIncludeDirectories": "-I"}
# These concern only Visual Studio's own window and its up-to-date check.
_WITHOUT_EFFECT = (
    "SuppressStartupBanner", "TrackerLogDirectory", "MinimalRebuildFromTracking", "FileType", "SubType", "Filter",
    "Link", "Visible",
)  # fmt: skip
# MSBuild's words for the two truth values.
_TRUE, _FALSE = ("true", "on", "yes", "!false", "!off", "!no"), ("", "false", "off", "no", "!true", "!on", "!yes")
_OUTPUT_OPTIONS = ("Fo", "Fh", "Fd")
_PDB_FOLDER = re.compile(r"(?:\w[\w.-]*/)+")


class ItemReader:
    """Reads one item. Metadata is removed from `_unread` as it is read, so that a warning can name what remains."""

    def __init__(self, item: Item, configuration: Configuration, folder: str, warn: Callable[[str], None]) -> None:
        self._item, self._configuration, self._folder, self._warn = item, configuration, folder, warn
        self._unread = {name.lower(): (name, value.strip()) for name, value in item.metadata.items()}

    def _take(self, name: str, default: str = "") -> str:
        return self._unread.pop(name.lower(), (name, default))[1]

    def _is_on(self, name: str) -> bool:
        if (value := self._take(name)).lower() not in (*_TRUE, *_FALSE):
            self._warn(f"{name} is '{value}', which is neither true nor false, and is taken as false")
        return value.lower() in _TRUE

    def _has_no_unset_property(self, text: str) -> bool:
        for name, place in self._configuration.unset.items():
            if name in text:
                self._warn(
                    f"'{text}' is left out, because nothing sets the {name} of {place}; "
                    "set it as an environment variable, and import again"
                )
                return False
        return True

    def _absolute(self, path: str) -> str:
        return os.path.normpath(os.path.join(self._folder, path.replace("\\", "/")))

    def _input(self, path: str) -> str:
        """The path of a file or a folder that the compiler reads, relative to the project's folder."""
        if os.name != "nt" and re.match(r"[A-Za-z]:[\\/]", path):
            return posixpath.normpath(path.replace("\\", "/"))
        if not os.path.exists(found := as_on_disk(self._absolute(path))):
            self._warn(f"{relative_as_text(found, self._folder)} does not exist")
        return relative_as_text(found, self._folder)

    def _below(self, path: str, folders: list[str]) -> str | None:
        """An absolute path, made relative to the deepest of `folders` that contains it. None if none does."""
        starts = [os.path.join(self._absolute(each), "") for each in folders]
        holding = [each for each in starts if os.path.join(path, "")[: len(each)].lower() == each.lower()]
        return path[max(map(len, holding)) :].replace(os.sep, "/") if holding else None

    def _output(self, written: str) -> str:
        """Where a file goes in the variant's folder, so that the C++ can include it by the same path."""
        path = self._absolute(written)
        if (kept := self._below(path, self._configuration.output_folders)) is None:
            self._warn(
                "an output lies outside OutDir and IntDir, and moves into the variant's folder; delete the old file"
            )
            kept = self._below(path, [self._folder]) or self._below(path, self._configuration.cpp_include_folders)
            kept = kept or relative_as_text(path, self._folder)
        for name, place in self._configuration.unset.items():
            if name in kept:
                self._warn(f"an output's path is cut after the {name} of {place}, which nothing sets")
        # Keep only what follows the last drive, `..` or unset `$(Property)`. An output must be inside the variant's
        # folder, and an `#include` is likely to name just that part.
        return re.sub(r"^.*(?:(?:^|/)\.\./|:/|\$\([\w-]+\)/?)", "", kept)

    def _profile_of_metadata(self) -> str:
        stage, model = self._take("ShaderType"), self._take("ShaderModel", "4.0_level_9_3")
        if stage.lower() == "rootsignature":
            return "rootsig_1_0" if re.search(r"1[._]0", model) else "rootsig_1_1"
        return f"{_STAGES.get(stage.lower(), stage)}_{model.replace('.', '_')}" if stage and model else ""

    def _command_line(self) -> list[Argument]:
        """The arguments in Visual Studio's order. If an option such as `-E` is repeated, the last one counts."""
        stem = posixpath.splitext(posixpath.basename(self._item.path.replace("\\", "/")))[0]
        if "objectfileoutput" not in self._unread:  # The project does not import Visual Studio's defaults.
            folder = self._configuration.output_folders[0]
            self._unread["objectfileoutput"] = ("", posixpath.join(folder, f"{stem}.cso"))
        words = ["-T", self._profile_of_metadata()]
        words += [switch for name, switch in _SWITCHES.items() if self._is_on(name)]
        for name, option in _VALUES.items():
            if value := self._take(name):
                words += [option, value]
        for name, option in _LISTS.items():
            for value in filter(None, map(str.strip, self._take(name).split(";"))):
                words += [option, value.strip('"') if option == "-I" else value]
        listing, file = self._take("AssemblerOutput"), self._take("AssemblerOutputFile")
        if listing.lower() not in ("", "nolisting"):
            self._warn(
                f"AssemblerOutput and its AssemblerOutputFile '{file}' are left out; the output 'llvm' gives a listing"
            )
        return [*read_arguments(words), *additional_arguments(self._take("AdditionalOptions"))]

    def _is_usable(self, argument: Argument, is_dxbc: bool) -> bool:
        """Whether a config takes the argument. One that it does not take is left out whole, with a warning."""
        if argument.lacks_values or "" in argument.values:
            why = "it lacks its value"
        elif argument.words[0] in ("-O4", "/O4"):
            why = "DXC's highest level is -O3, which is its default"
        elif argument.words[0].startswith("@"):
            why = "shaderlink reads no response file; put its options into 'args'"
        elif argument.is_input:
            dashed = dashed_spelling(argument.words[0])
            why = f"DXC takes it for a file; write '{dashed}'" if dashed else "shaderlink knows no such option"
        elif argument.option and argument.option.refusal:
            why = f"a config refuses it ({argument.option.refusal})"
        elif is_dxbc and argument.name not in KNOWN_TO_FXC:
            why = "shaderlink cannot give it to FXC"
        else:
            return True
        self._warn(f"'{' '.join(argument.words)}' is left out, because {why}")
        return False

    def _compiler_keys(self, arguments: list[Argument], is_dxbc: bool) -> Entry:
        entry: Entry = {"include_dirs": [], "defines": {}, "args": [], "dxbc_args": []}
        for each in arguments:
            if each.name == "nologo" or not self._is_usable(each, is_dxbc):
                continue
            if each.name == "D":
                name, equals, value = each.values[0].partition("=")
                entry["defines"][name] = value if equals else "1"
            elif each.name == "I":
                entry["include_dirs"].append(self._input(each.values[0]))
            elif each.option and each.option.reads == "file":
                entry["args"] += each.with_value(self._input(each.values[0])).words
            elif each.name == "enable_unbounded_descriptor_tables" and is_dxbc:
                entry["dxbc_args"] += each.words
            else:
                entry["args"] += each.words
        return entry

    def _files(self, chosen: dict[str, str]) -> dict[str, Entry]:
        """The config keys that name the outputs, by each output's path without its extension.

        An entry has one `output`, so a binary and a header with different paths need two entries.
        """
        files: dict[str, Entry] = {}
        for option, output, key in (("Fo", "binary", "extension"), ("Fh", "c-header", "header_extension")):
            if written := chosen.get(option):
                stem, extension = posixpath.splitext(self._output(written))
                if not extension:
                    self._warn(f"the output '{written}' has no extension, and gets the usual one")
                if placeholder := re.search(r"\{\w+\}", stem):
                    self._warn(f"a config takes the {placeholder[0]} in an output's name for a placeholder; rename it")
                entry = files.setdefault(stem, {"output": f"{{variant}}/{stem}", "outputs": []})
                entry["outputs"].append(output)
                entry[key] = extension
                if option == "Fh":
                    entry["header_variable"] = chosen.get("Vn") or f"g_{chosen.get('E') or 'main'}"
        for stem, entry in files.items():
            # A config strips the binary's extension from the end of `output`, which would turn the header `Sky.dxil.h`
            # into `Sky.h`. So that extension is written twice.
            if (inner := posixpath.splitext(stem)[1]) in (entry.get("extension"), *EXTENSIONS.values()):
                entry["output"] += entry.setdefault("extension", inner)
        if not files:
            self._warn("it is left out, because it has neither an ObjectFileOutput nor a HeaderFileOutput")
        return files

    def _add_pdb(self, written: str, files: dict[str, Entry]) -> None:
        """Add the PDB to every entry. An entry without one would embed the debug information in its shader."""
        wanted = self._output(written)
        for stem, entry in files.items():
            if written.endswith(("/", "\\")):
                folder = posixpath.relpath(f"/{wanted}", f"/{posixpath.dirname(stem)}") + "/"
                if not _PDB_FOLDER.fullmatch(folder):
                    self._warn("the PDB of /Fd goes into a folder PDB beside the output")
                    folder = "PDB/"
                entry["args"] = [*entry["args"], "-Fd", folder]
            else:
                entry["outputs"].append("pdb")
                if wanted != f"{stem}.pdb":
                    self._warn("the PDB of /Fd is named after the output, and lies beside it")

    def entries(self) -> Iterator[tuple[str, Entry]]:
        """The entries with their names. Raises UnclosedQuoteError."""
        if self._is_on("ExcludedFromBuild") or not self._has_no_unset_property(self._item.path):
            return
        is_for_fxc = not self._unread.get("shadermodel", ("", ""))[1].startswith("6")
        arguments = []
        chosen: dict[str, str] = {}  # The last value of each option that has a key of its own, such as -T and -Fo.
        for each in self._command_line():
            if each.name in _OUTPUT_OPTIONS and each.values:
                chosen[each.name] = each.values[0]
            elif not self._has_no_unset_property(" ".join(each.words)):
                continue
            elif each.name in ("T", "E", "Vn") and each.values:
                chosen[each.name] = each.values[0]
            else:
                arguments.append(each)
        if not PROFILE.fullmatch(profile := chosen.get("T", "")):
            why = f"shaderlink has no profile '{profile}'" if profile else "it has no ShaderType or no ShaderModel"
            self._warn(f"it is left out, because {why}")
            return
        stage, _, model = profile.partition("_")
        is_dxbc = is_for_fxc and stage != "rootsig" and not model.startswith("6")
        entry_point = chosen.get("E", "main")
        common: Entry = {
            "source": (source := self._input(self._item.path)),
            "profile": profile,
            "target": "dxbc" if is_dxbc else "",
            "entry": "" if entry_point == "main" or stage == "lib" else entry_point,
            **self._compiler_keys(arguments, is_dxbc),
        }
        if language_of(source) != "hlsl":
            self._warn("a config does not take a file with this extension for HLSL, as Visual Studio does; rename it")
        if profile in ("lib_6_1", "lib_6_2") and not any(each.name == "Vd" for each in arguments):
            self._warn(f"DXC now compiles {profile} only without validation, so it gets -Vd and is not signed")
            common["args"].append("-Vd")
        files = {stem: common | each for stem, each in self._files(chosen).items()}
        if "Fd" in chosen and any(each.name in ("Zi", "Zs") for each in arguments):
            self._add_pdb(chosen["Fd"], files)
        elif "Fd" in chosen:
            self._warn("/Fd is left out, because there is no debug information for it")
        for name in _WITHOUT_EFFECT:
            self._take(name)
        for name, value in self._unread.values():
            if value and (name.lower(), value.lower()) != ("compiled2dcustomeffect", "false"):
                self._warn(f"the metadata {name} is left out, because a config has nothing like it")
        name = re.sub(r"^(\.\./)+", "", posixpath.splitext(source)[0])
        for entry in files.values():
            is_separate_header = len(files) > 1 and "binary" not in entry["outputs"]
            if entry["outputs"] == ["binary"]:
                entry["outputs"] = []  # That is the default, and keys with empty values are not printed.
            yield f"{name}-header" if is_separate_header else name, entry
