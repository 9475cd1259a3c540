"""FXC's options. They are spelled as DXC's, and its library takes each as a bit."""

from __future__ import annotations

from shaderlink.compilers.arguments import Arguments

_FLAGS = {
    "Zi": 0x1, "Vd": 0x2, "Od": 0x4, "Zpr": 0x8, "Zpc": 0x10, "Gfa": 0x200, "Gfp": 0x400, "Ges": 0x800, "Gec": 0x1000,
    "Gis": 0x2000, "WX": 0x40000, "res-may-alias": 0x80000, "enable_unbounded_descriptor_tables": 0x100000,
    "all-resources-bound": 0x200000, "Zss": 0x400000, "Zsb": 0x800000,
}  # fmt: skip
_OPTIMIZATIONS = {"O0": 0x4000, "O1": 0, "O2": 0xC000, "O3": 0x8000}
_STRIPS = {"Qstrip_reflect": 0x1, "Qstrip_debug": 0x2, "Qstrip_priv": 0x8, "Qstrip_rootsignature": 0x10}
_OTHERS = ("D", "I", "Fd", "Qembed_debug")  # FXC always embeds its debug information.
KNOWN = frozenset((*_FLAGS, *_OPTIMIZATIONS, *_STRIPS, *_OTHERS))


def unknown_to_fxc(arguments: Arguments) -> list[str]:
    return [" ".join(each.words) for each in arguments.items if each.name not in KNOWN]


def compile_flags(arguments: Arguments) -> int:
    optimizations = [0, *(_OPTIMIZATIONS[each.name] for each in arguments.items if each.name in _OPTIMIZATIONS)]
    return optimizations[-1] | sum(bit for name, bit in _FLAGS.items() if arguments.has(name))


def strip_flags(arguments: Arguments) -> int:
    return sum(bit for name, bit in _STRIPS.items() if arguments.has(name))
