"""What DXC's arguments mean for caching and signing. One that is not listed is assumed to see everything."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_READS_A_MACRO = ("rootsig-define", "binding-table-define")
_SWITCHES = """
    O0 O1 O2 O3 Od Vd WX Werror w no-warnings Zpr Zpc Zsb Gfa Gfp Gec Ges Gis spirv enable-16bit-types
    all-resources-bound all_resources_bound res-may-alias res_may_alias pack-optimized pack_optimized
    pack-prefix-stable pack_prefix_stable flegacy-macro-expansion flegacy-resource-reservation no-legacy-cbuf-layout
    not_use_legacy_cbuf_load export-shaders-only enable-payload-qualifiers disable-payload-qualifiers
    enable-lifetime-markers disable-lifetime-markers force-zero-store-lifetimes ffinite-math-only fno-finite-math-only
    fnew-inlining-behavior fdisable-loc-tracking Qunused-arguments Qstrip_reflect Qstrip_debug Qstrip_priv
    Qstrip_rootsignature Qkeep_reflect_in_dxil Qstrip_reflect_from_dxil enable_unbounded_descriptor_tables
    fvk-invert-y fvk-use-dx-position-w fvk-use-gl-layout fvk-use-dx-layout fvk-use-scalar-layout
    fvk-support-nonzero-base-instance fvk-support-nonzero-base-vertex fvk-auto-shift-bindings fspv-reflect
    fspv-flatten-resource-arrays fspv-reduce-load-size fspv-use-legacy-buffer-matrix-order
    fspv-use-vulkan-memory-model fspv-preserve-bindings fspv-preserve-interface Wconversion fcgl
"""
_WITH_ONE_VALUE = """
    D I HV auto-binding-space exports default-linkage validator-version denorm force-rootsig-ver force_rootsig_ver Fd
"""
# Options whose effect is fully decided by the preprocessed tokens, and how many values each takes.
_TOKENS_ONLY: dict[str, int] = {
    **dict.fromkeys(_READS_A_MACRO, 1),
    **dict.fromkeys(_SWITCHES.split(), 0),
    **dict.fromkeys(_WITH_ONE_VALUE.split(), 1),
    **dict.fromkeys(("fvk-b-shift", "fvk-t-shift", "fvk-s-shift", "fvk-u-shift", "fvk-bind-globals"), 2),
    "fvk-bind-register": 4,
}
_TOKENS_ONLY_PREFIXES = ("Wno-", "fspv-extension=", "fspv-target-env=", "fspv-entrypoint-name=", "fvk-stage-io-order=")
# Blind to comments and layout, but these warn about a function because nothing calls it.
_NEEDS_WHOLE_TEXT = {"Wall": 0, "Wunused-function": 0}
_DEBUG = {"Zi": 0, "Zs": 0, "Zss": 0, "Qembed_debug": 0, "Qsource_in_debug_module": 0}

_OWN_OUTPUTS = "choose files with 'outputs'"
_NO_SHADER = "it makes DXC produce no shader"
REFUSED = {
    "T": "use 'profile'",
    "E": "use 'entry'",
    **dict.fromkeys(("Fo", "Fc", "Fh", "Fe", "Fd", "Fi", "Fre", "Frs", "Fsh", "Vn"), _OWN_OUTPUTS),
    **dict.fromkeys(("M", "MD", "MF"), "use --depfile"),
    **dict.fromkeys(("P", "fcgl", "ast-dump", "Odump", "dumpbin", "link", "help", "version", "-version"), _NO_SHADER),
}
_ARITIES = _TOKENS_ONLY | _NEEDS_WHOLE_TEXT | _DEBUG | dict.fromkeys(("T", "E", "Fo", "Fc", "Fh", "Fe", "MF", "Vn"), 1)
_JOINED = re.compile(r"(D|I|Fo|Fd|T(?=[a-z]+_\d)|HV(?=\d))(.+)", re.DOTALL)


class Option(NamedTuple):
    name: str  # without its dash or slash; empty for a word that is no option
    values: tuple[str, ...]
    words: tuple[str, ...]


def options(arguments: Sequence[str]) -> Iterator[Option]:
    position = 0
    while position < len(arguments):
        word = arguments[position]
        name = word[1:] if word.startswith(("-", "/")) else ""
        count = _ARITIES.get(name, 0)
        words = tuple(arguments[position : position + 1 + count])
        joined = None if name in _ARITIES else _JOINED.fullmatch(name)
        yield Option(joined[1], (joined[2],), words) if joined else Option(name, words[1:], words)
        position += 1 + count


def split_word(word: str) -> list[str]:
    """People write an option and its values as one item, `-HV 2021`, which DXC would take for an unknown option."""
    name = word.partition(" ")[0][1:] if word.startswith(("-", "/")) else ""
    return word.split(None, _ARITIES[name] or -1) if name in _ARITIES else [word]


def lacks_values(option: Option) -> bool:
    return len(option.values) < _ARITIES.get(option.name, 0)


class Meaning(NamedTuple):
    cache_level: int  # the highest that is safe
    is_library: bool
    is_spirv: bool
    is_strict: bool  # warnings are errors
    has_debug_info: bool
    is_validated: bool  # DXC is to validate the result
    is_understood: bool  # so nothing can have turned the validator off unseen
    exports_everything: bool  # a plain function is external too
    macros_read: tuple[str, ...]  # at the end of the source, so the preprocessed text lacks them
    code_arguments: tuple[str, ...]  # all but those that only steer the preprocessor


@functools.lru_cache(maxsize=1024)
def meaning(profile: str, arguments: tuple[str, ...]) -> Meaning:
    parsed = list(options(arguments))
    last = {option.name: option.values for option in parsed}
    other = {name for name in last if name not in _TOKENS_ONLY and not name.startswith(_TOKENS_ONLY_PREFIXES)}
    is_library = profile.startswith("lib_")
    linkage = last.get("default-linkage", ("external" if profile == "lib_6_x" else "internal",))
    return Meaning(
        cache_level=3 if not other else 2 if other <= _NEEDS_WHOLE_TEXT.keys() else 1,
        is_library=is_library,
        is_spirv="spirv" in last,
        is_strict="WX" in last or "Werror" in last,
        has_debug_info="Zi" in last or "Zs" in last,
        is_validated=not (
            {"Vd", "spirv", "fcgl"} & last.keys()
            or profile in ("lib_6_x", "lib_6_1", "lib_6_2")
            or last.get("validator-version") == ("0.0",)
        ),
        is_understood=other <= _NEEDS_WHOLE_TEXT.keys() | _DEBUG.keys(),
        exports_everything=is_library and linkage == ("external",) and "exports" not in last,
        macros_read=tuple(value for option in parsed if option.name in _READS_A_MACRO for value in option.values),
        code_arguments=tuple(word for option in parsed if option.name not in ("D", "I") for word in option.words),
    )
