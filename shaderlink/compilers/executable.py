"""Reads what the system's loader reads in a program or a library: its architecture, and where its libraries are.

Asking the loader itself, with `ldd` or `otool`, would start a process in every no-op build and every `shaderlink-dxc`.
"""

from __future__ import annotations

import os
import struct
import sys
from collections.abc import Callable, Iterable

_Read = Callable[[int, int], bytes]  # Takes an offset and a size.

_ELF_MACHINES = {3: "x86", 62: "x64", 40: "arm", 183: "arm64"}
_PE_MACHINES = {0x14C: "x86", 0x8664: "x64", 0x1C4: "arm", 0xAA64: "arm64"}
_MACH_MACHINES = {7: "x86", 0x01000007: "x64", 12: "arm", 0x0100000C: "arm64"}
_PT_LOAD, _PT_DYNAMIC = 1, 2
_DT_NEEDED, _DT_STRTAB, _DT_RPATH, _DT_RUNPATH = 1, 5, 15, 29
_LC_LOAD_DYLIB, _LC_RPATH = 0xC, 0x8000001C
_MACH_32, _MACH_64, _MACH_UNIVERSAL = b"\xce\xfa\xed\xfe", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"
# No real table or path is longer, and a damaged header must not make us read a whole disk.
_LONGEST_TABLE, _LONGEST_PATH = 2**16, 4096

ORIGIN = ("$ORIGIN", "${ORIGIN}")  # To Linux's loader, both stand for the folder of the program.
OWN_SYSTEM = {"win32": "Windows", "darwin": "macOS"}.get(sys.platform, "Linux")


def _own_architecture() -> str:
    """The architecture of this Python, which may differ from the machine's. It is empty for a rare one."""
    machine = (sys.version if sys.platform == "win32" else os.uname().machine).lower()
    is_64_bit = sys.maxsize > 2**32
    if "arm" in machine or "aarch64" in machine:
        return "arm64" if is_64_bit else "arm"
    if sys.platform == "win32" or "86" in machine:
        return "x64" if is_64_bit else "x86"
    return ""


OWN_ARCHITECTURE = _own_architecture()


class Executable:
    """The header of a program or a library."""

    def __init__(self, system: str, architecture: str) -> None:
        self.system, self.architecture = system, architecture
        self.needed: list[str] = []  # The libraries that this file is linked to.
        # The folders for libraries that the header names. The loader tries the early ones (RPATH) before
        # LD_LIBRARY_PATH, and the late ones (RUNPATH) after it.
        self.early_folders: list[str] = []
        self.late_folders: list[str] = []

    @property
    def is_native(self) -> bool:
        return self.system == OWN_SYSTEM and OWN_ARCHITECTURE in ("", self.architecture)


def _unpack(read: _Read, offset: int, layout: str) -> tuple[int, ...]:
    return struct.unpack(layout, read(offset, struct.calcsize(layout)))


def _text(read: _Read, offset: int) -> str:
    return read(offset, _LONGEST_PATH).partition(b"\0")[0].decode(errors="surrogateescape")


def expanded(paths: Iterable[str], home: str, *names_of_home: str) -> list[str]:
    """Replace each of `names_of_home`, such as `$ORIGIN`, with the folder `home`, and drop empty paths."""
    for name in names_of_home:
        paths = [each.replace(name, home) for each in paths]
    return list(filter(None, paths))


def _read_elf(read: _Read, home: str) -> Executable:
    (machine,) = _unpack(read, 18, "<H")
    found = Executable("Linux", _ELF_MACHINES.get(machine, "another architecture"))
    if read(4, 2) != b"\2\1":  # The compilers are built only as 64-bit, little-endian code.
        return found
    start, size, count = _unpack(read, 32, "<Q14xHH")
    # Each segment has a kind, an offset in the file, an address in memory and a length.
    segments = [_unpack(read, start + index * size, "<I4xQQ8xQ") for index in range(count)]
    table = b"".join(read(offset, length) for kind, offset, _, length in segments if kind == _PT_DYNAMIC)
    entries = list(struct.iter_unpack("<qQ", table))
    names_address = dict(entries).get(_DT_STRTAB, -1)
    for kind, offset, address, length in segments:
        if kind == _PT_LOAD and address <= names_address < address + length:
            names = offset + names_address - address
            needed, rpath, runpath = (
                [part for tag, value in entries if tag == wanted for part in _text(read, names + value).split(":")]
                for wanted in (_DT_NEEDED, _DT_RPATH, _DT_RUNPATH)
            )
            found.needed = expanded(needed, home, *ORIGIN)
            found.early_folders = [] if runpath else expanded(rpath, home, *ORIGIN)  # RUNPATH turns RPATH off.
            found.late_folders = expanded(runpath, home, *ORIGIN)
    return found


def _read_mach(read: _Read, home: str, start: int = 0) -> Executable:
    machine, count = _unpack(read, start + 4, "<I8xI")
    found = Executable("macOS", _MACH_MACHINES.get(machine, "another architecture"))
    position = start + (32 if read(start, 4) == _MACH_64 else 28)
    for _ in range(min(count, 256)):
        command, size = _unpack(read, position, "<II")
        if command in (_LC_LOAD_DYLIB, _LC_RPATH):
            path = _text(read, position + _unpack(read, position + 8, "<I")[0])
            paths = found.needed if command == _LC_LOAD_DYLIB else found.late_folders
            paths.extend(expanded([path], home, "@executable_path", "@loader_path"))
        position += size
    return found


def _read_universal(read: _Read, home: str) -> Executable:
    """A universal file of macOS holds one image for each architecture, and the loader takes the one for its own."""
    (count,) = _unpack(read, 4, ">I")
    images = [_read_mach(read, home, _unpack(read, 16 + 20 * index, ">I")[0]) for index in range(min(count, 8) or 1)]
    return next((each for each in images if each.architecture == OWN_ARCHITECTURE), images[0])


def _read_pe(read: _Read, _home: str) -> Executable | None:
    (start,) = _unpack(read, 60, "<I")
    if read(start, 4) != b"PE\0\0":
        return None
    return Executable("Windows", _PE_MACHINES.get(_unpack(read, start + 4, "<H")[0], "another architecture"))


_READERS = {
    b"\x7fELF": _read_elf,
    b"MZ": _read_pe,
    _MACH_32: _read_mach,
    _MACH_64: _read_mach,
    _MACH_UNIVERSAL: _read_universal,
}


def read_executable(path: str) -> Executable | None:
    """Read the header of a program or a library. Returns None for any other file, such as a script or a damaged one."""
    try:
        with open(path, "rb") as file:

            def read(offset: int, size: int) -> bytes:
                file.seek(offset)
                return file.read(min(size, _LONGEST_TABLE))

            reader = _READERS.get(read(0, 4)) or _READERS.get(read(0, 2))
            return reader(read, os.path.dirname(os.path.realpath(path))) if reader else None
    except (OSError, ValueError, OverflowError, struct.error):
        return None


def why_foreign(path: str) -> str:
    """Says so if the library is for another system or architecture than this Python. Otherwise the result is empty."""
    if (found := read_executable(path)) is None or found.is_native:
        return ""
    return (
        f"{path} is for {found.system} on {found.architecture}, and this Python for {OWN_SYSTEM} on {OWN_ARCHITECTURE}"
    )
