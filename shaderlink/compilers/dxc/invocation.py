"""One run of DXC over a Call: its command line, its includes and its messages."""

from __future__ import annotations

import contextlib
import re
import sys
from collections.abc import Sequence

from shaderlink.compilers.arguments import parse
from shaderlink.compilers.base import Read
from shaderlink.compilers.call import Call
from shaderlink.compilers.dxc.include_cycles import CycleGuard
from shaderlink.compilers.dxc.library import MAX_FILES, Binary, Dxc
from shaderlink.compilers.includes import Includes, run_over_files
from shaderlink.compilers.result import Result
from shaderlink.hlsl.source.messages import clean_path
from shaderlink.job import Profile


def _in_ascii(folder: str) -> str:
    """Spell `é` as `~ue9~`, because DXC on Linux silently drops most include folders whose names are not ASCII."""
    return folder if sys.platform == "win32" else re.sub(r"[^\0-\x7f]", lambda each: f"~u{ord(each[0]):x}~", folder)


def as_on_disk(text: str) -> str:
    """Undo `_in_ascii` in a path, or in any text that holds paths."""
    return re.sub(r"~u([0-9a-f]{2,5})~", lambda each: chr(int(each[1], 16)), text) if "~u" in text else text


def _command_line(call: Call) -> list[str]:
    source = f"./{call.source}" if call.source.startswith("-") else call.source
    if parse(call.profile, call.args).has("T"):  # The arguments are a whole command line, to be kept word for word.
        return [source, *call.args]
    entry = [] if Profile(call.profile).is_library else ["-E", call.entry]
    folders = [word for folder in call.include_dirs for word in ("-I", _in_ascii(folder))]
    defines = [word for name, value in call.defines for word in ("-D", f"{name}={value}")]
    return [source, "-T", call.profile, *entry, *folders, *defines, *call.args]


def _compile(
    dxc: Dxc, call: Call, includes: Includes, extra: Sequence[str], appendix: str, guard: CycleGuard | None
) -> Result:
    arguments, words = parse(call.profile, call.args), [*_command_line(call), *extra]
    opened = {call.source}
    # An engine's call has no folder that `_in_ascii` has changed, so each name means what it says.
    as_given = str if call.purpose == "engine" else as_on_disk

    def limited(path: str, text: bytes) -> bytes:
        return guard.limited(text, includes.texts, clean_path(path)) if guard else text

    with contextlib.ExitStack() as stack:
        copies = None
        if arguments.rereads_sources:
            from shaderlink.compilers.dxc.source_copies import source_copies

            copies = stack.enter_context(source_copies())
            copies.add(call.source, includes.source)

        def load(name: str) -> bytes | Binary | None:
            path = as_given(name)
            # DXC hands over an argument's file name as it is, and puts `./` before that of an include.
            if path in arguments.files_read:
                return None if (data := includes.load_binary(path)) is None else Binary(data)
            if (text := includes.load(path, mends_pragma_once=True)) is None:
                return None
            opened.add(name)
            if copies:
                copies.add(name, text)
            return limited(path, text)

        # An engine gets every output of the compile. A run with `extra` only preprocesses.
        keeps_all = call.purpose == "engine" and not extra
        result = dxc.compile(
            limited(call.source, includes.source) + appendix.encode(), words, load, keeps_all=keeps_all
        )
    messages = as_given(result.messages)
    if not result.ok and len(opened) >= MAX_FILES:
        messages += (
            f"\nnote: DXC opens at most {MAX_FILES:,} files in one compile, and this shader has reached that limit"
        )
    return result._replace(messages=messages)


def run_dxc(
    dxc: Dxc, call: Call, read: Read, *extra: str, appendix: str = "", guard: CycleGuard | None = None
) -> tuple[Result, Includes]:
    return run_over_files(read, call, lambda includes: _compile(dxc, call, includes, extra, appendix, guard))


def text_of(result: Result) -> bytes:
    """The output of a run that gives text, with its paths as they are on disk."""
    output = result.output.rstrip(b"\0")
    return (
        as_on_disk(output.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        if b"~u" in output
        else output
    )
