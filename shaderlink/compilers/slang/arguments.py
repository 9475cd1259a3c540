"""Translates a shader's arguments between Slang and DXC.

For DXIL, Slang writes HLSL, and DXC gets what Slang would pass to it (`slang-dxc-compiler.cpp` in Slang). For SPIR-V,
Slang compiles alone, so DXC's arguments are translated into Slang's options.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection, Iterator, Mapping

from shaderlink.compilers.arguments import Argument, Arguments, parse
from shaderlink.job import Profile

_ROW_MAJOR, _COLUMN_MAJOR = "-matrix-layout-row-major", "-matrix-layout-column-major"
_OPTIMIZATIONS = {"0": "-Od", "none": "-Od", "2": "-O2", "high": "-O2", "3": "-O3", "maximal": "-O3"}
_DEBUG_LEVEL = re.compile(r"-g(?:[123]|minimal|standard|maximal)?")
_ENTRY_NAME = "-fspv-entrypoint-name="  # Slang has no such option, so it is taken out again before Slang runs.
# This is put into the `extras` of Slang's HLSL if that Slang release writes no `[raypayload]` attribute. From shader
# model 6.7 on, DXC rejects such HLSL unless it gets -disable-payload-qualifiers.
NO_PAYLOAD_QUALIFIERS = ("no payload qualifiers", b"")

# Slang's options that a config states in another way, or that give no shader.
_REFUSED = {
    "-target": "use 'target'",
    **dict.fromkeys(("-o", "-reflection-json"), "choose files with 'outputs'"),
    "-depfile": "use --depfile",
    **dict.fromkeys(
        (
            "-E",
            "-output-preprocessor",
            "-no-codegen",
            "-skip-codegen",
            "-pass-through",
            "-h",
            "-help",
            "-v",
            "-version",
        ),
        "it makes Slang produce no shader",
    ),
}

# DXC's options as Slang spells them when it writes SPIR-V. Their values follow unchanged.
_FOR_SPIRV: dict[str, tuple[str, ...]] = {
    **{
        name: (f"-{name}",)
        for name in """
            O0 O1 O2 O3 fvk-b-shift fvk-t-shift fvk-s-shift fvk-u-shift fvk-bind-globals fvk-invert-y fspv-reflect
            fvk-use-dx-position-w fvk-use-gl-layout fvk-use-dx-layout fvk-use-scalar-layout
        """.split()  # noqa: SIM905
    },
    "Od": ("-O0",),
    "Zi": ("-g",),
    "fspv-debug=": ("-g",),
    "Gis": ("-fp-mode", "precise"),
    "denorm": ("-denorm-mode-fp32",),
    "WX": ("-warnings-as-errors", "all"),
    "Werror": ("-warnings-as-errors", "all"),
}
# DXC's options that need no word for Slang's SPIR-V. They are applied elsewhere, are always on in Slang, or concern
# only DXIL or DXC's own warnings.
_NOTHING_FOR_SPIRV = """
    spirv D Zpr Zpc HV enable-16bit-types Vd Ges Zsb all-resources-bound rootsig-define validator-version Qembed_debug
    Qstrip_reflect Qstrip_debug Qstrip_priv Qstrip_rootsignature Wno- Wall Wconversion no-warnings encoding
    fdiagnostics-show-option fno-diagnostics-show-option
""".split()  # noqa: SIM905
_SPIRV_VERSIONS = {
    "vulkan1.0": "1_0",
    "vulkan1.1": "1_3",
    "vulkan1.1spirv1.4": "1_4",
    "vulkan1.2": "1_5",
    "universal1.5": "1_5",
    "vulkan1.3": "1_6",
}


def why_refused(word: str) -> str:
    """Why a config's `slang_args` may not have this word. It is empty if the word is allowed."""
    return _REFUSED.get(word, "")


def _in_slangs_words(argument: Argument) -> tuple[str, ...] | None:
    """Slang's words for one of DXC's arguments. They are empty if none are needed, and None if Slang has no equal."""
    if argument.name == "fspv-target-env=":
        version = _SPIRV_VERSIONS.get(argument.values[0])
        return ("-profile", f"spirv_{version}") if version else None
    if argument.name == "fspv-entrypoint-name=":
        return (_ENTRY_NAME + argument.values[0],)
    if argument.name == "fspv-debug=":  # Slang's -g takes none of DXC's values.
        return _FOR_SPIRV[argument.name]
    if argument.name in _FOR_SPIRV:
        return _FOR_SPIRV[argument.name] + argument.values
    return () if argument.name in _NOTHING_FOR_SPIRV else None


def untranslatable(arguments: Arguments) -> list[str]:
    """DXC's arguments that Slang's SPIR-V back end has no words for."""
    return [" ".join(each.words) for each in arguments.items if _in_slangs_words(each) is None]


def _split(words: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """Slang's own words, and those that `-Xdxc WORD` or `-Xdxc... WORDS -X.` hand on to DXC."""
    own: list[str] = []
    handed_on: list[str] = []
    remaining = iter(words)
    for word in remaining:
        if word == "-Xdxc":
            handed_on += itertools.islice(remaining, 1)
        elif word == "-Xdxc...":
            handed_on += itertools.takewhile(lambda each: each != "-X.", remaining)
        else:
            own.append(word)
    return own, handed_on


def handed_to_dxc(slang_words: tuple[str, ...]) -> list[str]:
    return _split(slang_words)[1]


def for_slang(arguments: Arguments, slang_words: tuple[str, ...]) -> tuple[str, ...]:
    words = [_ROW_MAJOR if arguments.has("Zpr") else _COLUMN_MAJOR]
    if arguments.is_spirv:
        # Slang would call every entry point `main`, where DXC keeps its name.
        if arguments.values("fspv-entrypoint-name=")[-1:] != ("main",):
            words.append("-fvk-use-entrypoint-name")
        words += [word for each in arguments.items for word in _in_slangs_words(each) or ()]
    return (*words, *slang_words, "-target", "spirv" if arguments.is_spirv else "hlsl")


def split_entry_name(words: tuple[str, ...]) -> tuple[str, list[str]]:
    """Split the words that `for_slang` gave into the entry points' new name, if any, and the words for Slang."""
    names = [each.removeprefix(_ENTRY_NAME) for each in words if each.startswith(_ENTRY_NAME)]
    return names[-1] if names else "", [each for each in words if not each.startswith(_ENTRY_NAME)]


def writes_spirv(words: tuple[str, ...]) -> bool:
    """Whether Slang writes SPIR-V under the words that `for_slang` gave."""
    return words[-1] == "spirv"


def _chosen_by_slang(
    profile: str, own: list[str], has_payload_qualifiers: bool
) -> Iterator[tuple[tuple[str, ...], tuple[str, ...]]]:
    """Yield a pair for each argument that Slang would give DXC: the options that overrule it, and its words."""
    after = dict(itertools.pairwise(own))
    major, _, minor = Profile(profile).model.partition("_")
    model = (int(major), 99 if minor == "x" else int(minor))
    switch = "enable" if model >= (6, 7) and has_payload_qualifiers else "disable"
    yield ("enable-payload-qualifiers", "disable-payload-qualifiers"), (f"-{switch}-payload-qualifiers",)
    if [each for each in own if each in (_ROW_MAJOR, _COLUMN_MAJOR)][-1:] == [_ROW_MAJOR]:
        yield ("Zpr", "Zpc"), ("-Zpr",)
    if "precise" in (after.get("-fp-mode"), after.get("-floating-point-mode")):
        yield ("Gis",), ("-Gis",)
    if (denormals := after.get("-denorm-mode-fp32")) in ("preserve", "ftz"):
        yield ("denorm",), ("-denorm", str(denormals))
    optimization = ["1", *(each[2:] for each in own if each.startswith("-O"))][-1]
    yield ("Od", "O0", "O1", "O2", "O3"), (_OPTIMIZATIONS.get(optimization, "-O1"),)
    if any(map(_DEBUG_LEVEL.fullmatch, own)):
        yield ("Zi", "Zs"), ("-Zi",)
    yield ("no-warnings",), ("-no-warnings",)
    if model >= (6, 2):
        yield ("enable-16bit-types",), ("-enable-16bit-types",)
    yield ("HV",), ("-HV", "2021")


def for_dxc(
    profile: str, dxc_words: tuple[str, ...], slang_words: tuple[str, ...], extras: Collection[tuple[str, bytes]] = ()
) -> tuple[str, ...]:
    """The arguments with which DXC compiles the HLSL that Slang wrote. `extras` come from the artifact of that HLSL."""
    own, handed_on = _split(slang_words)
    defaults = _chosen_by_slang(profile, own, NO_PAYLOAD_QUALIFIERS not in extras)
    given = parse(profile, (*handed_on, *dxc_words))
    chosen = [word for names, words in defaults if not given.has(*names) for word in words]
    # Slang has applied the defines. DXC would apply them again, to names that Slang made up.
    return (*chosen, *(word for each in given.items if each.name != "D" for word in each.words))


def defines_for_dxc(arguments: Arguments, defines: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    """The defines that an argument such as `-rootsig-define` reads, with those that their values use."""
    by_name = {name.partition("(")[0]: (name, value) for name, value in defines.items()}
    needed, pending = set[str](), list(arguments.macros_read)
    while pending:
        if (name := pending.pop()) in by_name and name not in needed:
            needed.add(name)
            pending += re.findall(r"\w+", by_name[name][1])
    return tuple(pair for name, pair in by_name.items() if name in needed)
