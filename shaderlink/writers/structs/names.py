"""Makes HLSL's names fit for C++."""

from __future__ import annotations

import collections
import re
from collections.abc import Collection, Iterable

# C++'s keywords, the names that the header itself uses, and the macros of the compilers and of the C library.
_RESERVED = re.compile(
    "alignas|alignof|and|and_eq|asm|auto|bitand|bitor|bool|break|case|catch|char|char(8|16|32)_t|class|co_await|"
    "co_return|co_yield|compl|concept|const|const_cast|consteval|constexpr|constinit|continue|contract_assert|decltype|"
    "default|delete|do|double|dynamic_cast|else|enum|explicit|export|extern|false|float|for|friend|goto|if|inline|int|"
    "long|mutable|namespace|new|noexcept|not|not_eq|nullptr|operator|or|or_eq|private|protected|public|register|"
    "reinterpret_cast|requires|return|short|signed|sizeof|static|static_assert|static_cast|struct|switch|template|this|"
    "thread_local|throw|true|try|typedef|typeid|typename|typeof|union|unsigned|using|virtual|void|volatile|wchar_t|"
    r"while|xor|xor_eq|u?int(\d+|ptr|max)_t|size_t|ptrdiff_t|U?INT\w*_(MIN|MAX)|SIZE_MAX|NULL|EOF|NAN|INFINITY|errno|"
    "stdin|stdout|stderr|linux|unix|i386|WIN32|WIN64|WINNT"
)
_NAMESPACES = ("std", "shaderlink")
# The macros of <windows.h> that are likely names for a member. Without that header they are plain names.
WINDOWS_MACROS = (
    "near", "far", "NEAR", "FAR", "small", "hyper", "interface", "pascal", "cdecl", "IN", "OUT", "OPTIONAL", "CONST",
    "ERROR", "DELETE", "OPAQUE", "TRANSPARENT", "ABSOLUTE", "RELATIVE",
)  # fmt: skip


def _identifier(name: str) -> str:
    plain = name if name.isidentifier() else re.sub(r"\W+", "_", name).strip("_")
    return plain if plain.isidentifier() else f"_{plain}"


def unused(name: str, taken: set[str]) -> str:
    """The name, with as many underscores after it as make it free. It is added to `taken`."""
    while name in taken or _RESERVED.fullmatch(name):
        name += "_"
    taken.add(name)
    return name


def cpp_names(names: Iterable[str], reserved: Collection[str] = ()) -> dict[str, str]:
    """A name that C++ accepts stays as it is, even if another would be respelled to it."""
    ordered = sorted(set(names), key=lambda name: (name != _identifier(name) or bool(_RESERVED.fullmatch(name)), name))
    taken = set(reserved)
    return {name: unused(_identifier(name), taken) for name in ordered}


def struct_names(names: Collection[str], in_full: Collection[str]) -> dict[str, str]:
    """SPIR-V names a struct without its namespace and its template arguments, so the header does the same.

    Only where two structs would then have one name do they keep those, as `Box_float` or `Sky_Light`. `in_full` has
    the names that are from Direct3D, which drops nothing.
    """
    short = {name: re.sub(r"<.*>", "", name).rpartition("::")[2] for name in names}
    sharing = collections.Counter(short[name] for name in in_full)
    chosen = {name: each if sharing[each] < 2 else name for name, each in short.items()}
    spelled = cpp_names(chosen.values(), _NAMESPACES)
    return {name: spelled[each] for name, each in chosen.items()}
