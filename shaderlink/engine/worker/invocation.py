"""One run of DXC over a Call: its command line, its includes and its messages."""

from __future__ import annotations

import re
import sys

from shaderlink.compilers.dxc import Result
from shaderlink.engine.protocol import Call
from shaderlink.engine.worker.includes import Includes
from shaderlink.engine.worker.session import Session


def _in_ascii(folder: str) -> str:
    """DXC on Linux silently drops most include folders whose names are not ASCII, so it is given another spelling."""
    return folder if sys.platform == "win32" else re.sub(r"[^\0-\x7f]", lambda each: f"~u{ord(each[0]):x}~", folder)


def as_on_disk(text: str) -> str:
    return re.sub(r"~u([0-9a-f]{2,5})~", lambda each: chr(int(each[1], 16)), text) if "~u" in text else text


def _command_line(call: Call) -> list[str]:
    source = f"./{call.source}" if call.source.startswith("-") else call.source
    entry = [] if call.profile.startswith("lib_") else ["-E", call.entry]
    folders = [word for folder in call.include_dirs for word in ("-I", _in_ascii(folder))]
    defines = [word for name, value in call.defines for word in ("-D", f"{name}={value}")]
    return [source, "-T", call.profile, *entry, *folders, *defines, *call.args]


def run_dxc(session: Session, call: Call, *extra: str, appendix: str = "") -> tuple[Result, Includes]:
    includes = Includes(session, call)
    source, arguments = includes.source + appendix.encode(), [*_command_line(call), *extra]
    result = session.dxc.compile(source, arguments, lambda name: includes.load(as_on_disk(name)))
    messages = includes.messages(as_on_disk(result.messages))
    return result._replace(ok=result.ok and not includes.problems, messages=messages), includes
