"""The files and the text that the `dxc` program makes of a container."""

from __future__ import annotations

import codecs
import sys
from collections.abc import Callable

from shaderlink.dxil.container import SPIRV_MAGIC, debug_name, read_parts
from shaderlink.job import Artifact, Profile
from shaderlink.program.command_line import EXTRA_OUTPUTS, CommandLine
from shaderlink.program.effects import Effects

_BYTES_PER_ROW = 12
_WIDE_CODEC = "utf-16-le" if sys.platform == "win32" else "utf-32-le"
_NO_DEBUG_INFORMATION = (
    "/Fd specified, but no Debug Info was found in the shader, please use the /Zi or /Zs switch to generate debug "
    "information compiling this shader."
)
_NO_SPIRV_LISTING = "shaderlink-dxc cannot disassemble SPIR-V; write it with -Fo, and use spirv-dis"


def _header(listing: bytes, variable: str, binary: bytes) -> bytes:
    rows = (binary[start : start + _BYTES_PER_ROW] for start in range(0, len(binary), _BYTES_PER_ROW))
    array = ",\n".join(f"  0x{row.hex(',').replace(',', ', 0x')}" for row in rows)
    declaration = f"const unsigned char {variable}[] = {{\n{array}\n}};\n".encode(errors="surrogateescape")
    return (b"#if 0\n%s\n#endif\n\n%s" % (listing, declaration)).replace(b"\n", b"\r\n")


def add_text(effects: Effects, command: CommandLine, path: str, text: bytes) -> None:
    """Under `-encoding wide`, the program writes UTF-16's byte-order mark and `wchar_t`s, which on Linux are UTF-32."""
    if command.value("encoding").lower() in ("wide", "utf16", "utf32"):
        text = codecs.BOM_UTF16_LE + text.decode(errors="replace").encode(_WIDE_CODEC)
    effects.files.append((path, text))


def add_messages(effects: Effects, command: CommandLine, messages: str) -> None:
    if path := command.value("Fe"):
        add_text(effects, command, path, f"{messages}\n".encode() if messages else b"")
    elif messages and (effects.status or not command.has("no-warnings")):
        effects.errors += f"{messages}\n\n"


def add_outputs(effects: Effects, command: CommandLine, artifact: Artifact, disassemble: Callable[[], bytes]) -> None:
    binary, header, listing_path, pdb = artifact.binary, *map(command.value, ("Fh", "Fc", "Fd"))
    is_spirv = binary.startswith(SPIRV_MAGIC)
    if path := command.value("Fo"):
        effects.files.append((path, binary))
    if pdb:
        if not artifact.pdb:
            return effects.fail(_NO_DEBUG_INFORMATION)
        name = (debug_name(read_parts(binary)) or "") if pdb.endswith(("/", "\\")) else ""
        effects.files.append((pdb + name, artifact.pdb))
    is_printed = not (path or pdb or header or listing_path)
    if is_spirv and (listing_path or is_printed):
        return effects.fail(_NO_SPIRV_LISTING)
    if header or listing_path or is_printed:
        is_root_signature = Profile(command.profile).is_root_signature
        listing = b"" if is_spirv else b"Disassembly failed" if is_root_signature else disassemble()
        entry = "lib.no::entry" if Profile(command.profile).is_library else command.entry
        if header:
            add_text(effects, command, header, _header(listing, command.value("Vn") or f"g_{entry}", binary))
        if listing_path:
            add_text(effects, command, listing_path, listing)
        if is_printed:
            effects.output += f"{listing.decode(errors='replace')}\n"
    extras = dict(artifact.extras)
    effects.files += [
        (command.value(each), extras[each]) for each in EXTRA_OUTPUTS if each in extras and command.has(each)
    ]
