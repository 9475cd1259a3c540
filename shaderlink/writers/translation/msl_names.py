"""Renames what HLSL allows as a name and MSL reserves. SPIRV-Cross knows only some such words, and skips functions."""

from __future__ import annotations

import itertools

from shaderlink.compilers.spirv_cross.compiler import Module

_RESERVED = frozenset(
    """
    vertex fragment kernel compute constant device thread threadgroup threadgroup_imageblock ray_data object_data
    metal access array bias level sampler texture uniform
    alignas alignof and and_eq auto bitand bitor catch char char16_t char32_t compl const_cast constexpr decltype delete
    dynamic_cast explicit friend goto long mutable new noexcept not not_eq nullptr or or_eq private protected public
    reinterpret_cast short signed static_assert static_cast thread_local throw try typeid union using virtual wchar_t
    xor xor_eq ptrdiff_t size_t uchar ulong ushort
    """.split()  # noqa: SIM905
)
# We need not rename a variable for these words. SPIRV-Cross does so itself for the first set. The others are names in
# Metal's library, which clash only with a function at the top level.
_LEFT_TO_SPIRV_CROSS = frozenset({"vertex", "fragment", "kernel", "compute", "constant", "device", "bias", "level"})
_FREE_FOR_VARIABLES = _LEFT_TO_SPIRV_CROSS | {"access", "metal", "texture", "uniform"}


def avoid_reserved_words(module: Module, entry: str) -> str:
    """Append `0` to each reserved name, as SPIRV-Cross does to `main`. Returns the entry point's new name."""
    words = _RESERVED - _FREE_FOR_VARIABLES
    for target in range(1, module.get("get_current_id_bound")):
        if not (name := module.text("get_name", target)):
            continue
        if name in words:
            module.get("set_name", target, f"{name}0".encode())
        for index in itertools.count():
            if not (member := module.text("get_member_name", target, index)):
                break
            if member in words:
                module.get("set_member_name", target, index, f"{member}0".encode())
    if entry not in _RESERVED:
        return entry
    module.do("rename_entry_point", entry.encode(), f"{entry}0".encode(), module.get("get_execution_model"))
    return f"{entry}0"
