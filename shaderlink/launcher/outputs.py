"""The files and the text that the `dxc` program makes of a container."""

from __future__ import annotations

from collections.abc import Callable

from shaderlink.dxil.container import SPIRV_MAGIC, debug_name, read_parts
from shaderlink.job import Artifact
from shaderlink.launcher.command_line import EXTRA_OUTPUTS, CommandLine
from shaderlink.launcher.effects import Effects

_BYTES_PER_ROW = 12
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


def add_messages(effects: Effects, command: CommandLine, messages: str) -> None:
    if path := command.value("Fe"):
        effects.files.append((path, f"{messages}\n".encode() if messages else b""))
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
        effects.files.append((pdb + (debug_name(read_parts(binary)) or "") * pdb.endswith(("/", "\\")), artifact.pdb))
    is_printed = not (path or pdb or header or listing_path)
    if is_spirv and (listing_path or is_printed):
        return effects.fail(_NO_SPIRV_LISTING)
    if header or listing_path or is_printed:
        is_root_signature = command.profile.startswith("rootsig_")
        listing = b"" if is_spirv else b"Disassembly failed" if is_root_signature else disassemble()
        entry = "lib.no::entry" if command.profile.startswith("lib_") else command.entry
        effects.files += [(header, _header(listing, command.value("Vn") or f"g_{entry}", binary))] * bool(header)
        effects.files += [(listing_path, listing)] * bool(listing_path)
        effects.output += f"{listing.decode(errors='replace')}\n" * is_printed
    extras = dict(artifact.extras)
    effects.files += [(command.value(each), extras[each]) for each in EXTRA_OUTPUTS if each in extras]
