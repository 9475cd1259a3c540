"""DXC's options, each stated once. The table follows `include/dxc/Support/HLSLOptions.td` of DXC 1.7 to 1.10.

An option's level is the highest at which a result may be reused (docs/cache.md). Level 3 says that the preprocessed
tokens alone decide its effect. An option that is not listed gets level 1.
"""

from __future__ import annotations

import enum
from collections.abc import Iterator
from typing import Literal, NamedTuple


class Form(enum.Enum):
    """How an option takes its values."""

    FLAG = enum.auto()  # -Zi
    JOINED = enum.auto()  # -fspv-extension=KHR
    SEPARATE = enum.auto()  # -HV 2021
    EITHER = enum.auto()  # -DA or -D A


Reads = Literal["", "macro", "file", "folder"]


class Option(NamedTuple):
    """One row of the table."""

    name: str
    spellings: tuple[str, ...]  # Each with its dash or slash.
    form: Form
    value_count: int
    reads: Reads  # What its value names.
    level: int
    why: str  # Why the level is below 3.
    refusal: str  # Why a config may not have it.
    sees_unused_data: bool  # With this option, a variable or a resource that nothing uses can change the output.


def _rows(
    names: str,
    form: Form = Form.FLAG,
    value_count: int = 1,
    *,
    reads: Reads = "",
    level: int = 3,
    why: str = "",
    refusal: str = "",
    sees_unused_data: bool = False,
) -> Iterator[Option]:
    """Make an option of each word in `names`. `a|b` is one option with two names.

    `Zi` may be spelled `-Zi` or `/Zi`. A name that is written here with its dash, as `-Wall` is, takes no slash.
    """
    for row in names.split():
        aliases = row.split("|")
        spellings = tuple(
            prefix + alias for alias in aliases for prefix in ([""] if alias.startswith("-") else ["-", "/"])
        )
        count = 0 if form is Form.FLAG else value_count
        yield Option(aliases[0].lstrip("-"), spellings, form, count, reads, level, why, refusal, sees_unused_data)


DEBUG_INFORMATION = "debug information"
_OWN_OUTPUTS = "choose files with 'outputs'"
_NO_SHADER = "it makes DXC produce no shader"
_NOT_A_COMPILE = "it works on a finished container, which only the dxc program does"
_NOT_SHOWN = "shaderlink cannot pass on what it prints"

OPTIONS = {
    option.name: option
    for rows in (
        # The preprocessor.
        _rows("D", Form.EITHER),
        _rows("I", Form.EITHER, reads="folder"),
        _rows("flegacy-macro-expansion"),
        _rows("encoding", Form.SEPARATE),
        _rows("ignore-line-directives", level=1, why="it moves the lines that messages name"),
        _rows("-H|Vi", level=1, why="it lists the includes"),
        # The language and the code.
        _rows("""
            O0 O1 O2 O3 Od Vd Zpr Zpc Zsb Gfa Gfp Ges Gis enable-16bit-types export-shaders-only
            all-resources-bound|all_resources_bound res-may-alias|res_may_alias pack-optimized|pack_optimized
            pack-prefix-stable|pack_prefix_stable no-legacy-cbuf-layout|not_use_legacy_cbuf_load
            enable-payload-qualifiers disable-payload-qualifiers enable-lifetime-markers
            disable-lifetime-markers force-zero-store-lifetimes ignore-opt-semdefs -ffinite-math-only
            -fno-finite-math-only -fnew-inlining-behavior -fdisable-loc-tracking
        """),
        _rows(
            """
            HV auto-binding-space exports default-linkage validator-version select-validator precise-output
            memdep-block-scan-limit ignore-semdef override-semdef
            """,
            Form.SEPARATE,
        ),
        _rows("Gec flegacy-resource-reservation spirv", sees_unused_data=True),  # A config may spell it /spirv.
        _rows("opt-enable opt-disable", Form.SEPARATE, sees_unused_data=True),
        _rows("opt-select", Form.SEPARATE, 2, sees_unused_data=True),
        _rows("denorm force-rootsig-ver|force_rootsig_ver", Form.EITHER),
        _rows("rootsig-define", Form.SEPARATE, reads="macro"),
        _rows("binding-table-define", Form.SEPARATE, reads="macro", sees_unused_data=True),
        _rows(
            "setprivate setrootsignature import-binding-table",
            Form.EITHER,
            reads="file",
            level=1,
            why="it reads a file",
        ),
        # The container.
        _rows("""
            Qstrip_reflect Qstrip_debug Qstrip_priv Qstrip_rootsignature Qkeep_reflect_in_dxil Qstrip_reflect_from_dxil
        """),
        _rows("Zi Zs Zss Qembed_debug Qsource_in_debug_module Qpdb_in_private", level=1, why=DEBUG_INFORMATION),
        _rows("preserve-intermediate-values", level=1, why="it adds instructions for a debugger"),
        # Messages.
        _rows("""
            WX -Werror no-warnings -Wconversion -Qunused-arguments -fdiagnostics-show-option
            -fno-diagnostics-show-option -fdiagnostics-color
        """),
        _rows("-Wno- -ferror-limit=", Form.JOINED),
        _rows("-Wall|--all-warnings -Wunused-function", level=2, why="it warns about a function that nothing calls"),
        _rows("-W", Form.JOINED, level=1, why="it turns on a warning, which may be about a comment"),
        _rows("-fdiagnostics-format=", Form.JOINED, level=1, why="only messages in Clang's format can be replayed"),
        _rows("print-before-all print-after-all", level=1, why="it prints the IR with its line numbers"),
        _rows("print-before print-after", Form.SEPARATE, level=1, why="it prints the IR with its line numbers"),
        # SPIR-V.
        _rows("""
            -fvk-invert-y -fvk-use-dx-position-w -fvk-use-gl-layout -fvk-use-dx-layout -fvk-use-scalar-layout
            -fvk-support-nonzero-base-instance -fvk-support-nonzero-base-vertex -fvk-auto-shift-bindings
            -fvk-allow-rwstructuredbuffer-arrays -fspv-reflect -fspv-flatten-resource-arrays -fspv-reduce-load-size
            -fspv-use-legacy-buffer-matrix-order -fspv-use-vulkan-memory-model -fspv-preserve-bindings
            -fspv-preserve-interface -fspv-fix-func-call-arguments -fspv-enable-maximal-reconvergence
            -fspv-use-unknown-image-format -fspv-use-emulated-heap -fspv-use-descriptor-heap
        """),
        _rows("-fspv-extension= -fspv-target-env= -fspv-entrypoint-name= -fvk-stage-io-order= -Oconfig=", Form.JOINED),
        _rows("-fspv-max-id", Form.SEPARATE),
        _rows(
            """
            -fvk-b-shift -fvk-t-shift -fvk-s-shift -fvk-u-shift -fvk-bind-globals -fvk-bind-resource-heap
            -fvk-bind-sampler-heap -fvk-bind-counter-heap
            """,
            Form.SEPARATE,
            2,
        ),
        _rows("-fvk-bind-register|-vkbr", Form.SEPARATE, 4),
        _rows("-fspv-debug=", Form.JOINED, level=1, why=DEBUG_INFORMATION),
        # The library rejects these. It prints no logo, and always allows unbounded tables.
        _rows("nologo enable_unbounded_descriptor_tables"),
        # A config may not have these. Most have a config key in their place, or give no shader.
        _rows("T", Form.EITHER, refusal="use 'profile'"),
        _rows("E", Form.EITHER, refusal="use 'entry'"),
        _rows("Fo Fc Fh Fe Fd Fi Vn", Form.EITHER, refusal=_OWN_OUTPUTS),
        _rows("Fre Frs Fsh", Form.SEPARATE, refusal=_OWN_OUTPUTS),
        _rows("Cc Ni No Lx", refusal="it changes a listing that shaderlink does not write"),
        _rows("M MD", refusal="use --depfile"),
        _rows("MF", Form.EITHER, refusal="use --depfile"),
        _rows("P Po fcgl ast-dump ast-dump-implicit Odump skip-serialization -metal", refusal=_NO_SHADER),
        _rows("help|?|--help|--help-hidden --version", refusal=_NO_SHADER),
        _rows("-verify", Form.JOINED, refusal=_NO_SHADER),
        _rows("link", refusal="use 'links'"),
        _rows("dumpbin recompile extractrootsignature", refusal=_NOT_A_COMPILE),
        _rows("verifyrootsignature getprivate", Form.EITHER, refusal=_NOT_A_COMPILE),
        _rows("external external-fn", Form.SEPARATE, refusal="name the compiler in SHADERLINK_DXC"),
        _rows("disable-exception-handling -verbose|-v", refusal="only the dxc program takes it"),
        _rows("-ftime-report -ftime-trace -fspv-print-all", refusal=_NOT_SHOWN),
        _rows("-ftime-trace= -ftime-trace-granularity=", Form.JOINED, refusal=_NOT_SHOWN),
    )
    for option in rows
}  # fmt: skip

OUTPUT_NAMES = ("Fo", "Fe", "Fd", "Fre", "Frs", "Fsh")
# A call with debug information keeps these among its arguments, because its PDB records them.
NOT_ABOUT_THE_CODE = ("T", "E", *OUTPUT_NAMES)
WITHOUT_EFFECT = ("nologo", "enable_unbounded_descriptor_tables")
# Of the arguments at the top of a config or on a variant, a link takes these.
INHERITED_BY_LINKS = ("Vd", "validator-version", "Qstrip_reflect", "Qstrip_debug", "Qstrip_rootsignature")
