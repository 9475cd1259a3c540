"""Runs the preprocessor to find a compile's keys, and runs the compile."""

from __future__ import annotations

import contextlib
import re
import sys
import time

from shaderlink.compilers.arguments import meaning
from shaderlink.compilers.dxc import Dxc, Result
from shaderlink.diagnostics import BuildError
from shaderlink.dxil.container import read_parts
from shaderlink.dxil.digest import is_signed, sign
from shaderlink.engine.protocol import Analysis, Analyze, Artifact, Call, Compile, Compiled, Identity
from shaderlink.engine.worker.includes import Includes
from shaderlink.engine.worker.session import Session
from shaderlink.hlsl.declarations import UnreadableError
from shaderlink.hlsl.slicing import slice_text

# A macro defined as this cannot be used unseen, however its name is formed: pasting it or testing it is an error,
# and otherwise it shows in the output.
_TRIPWIRE = "@shaderlink_tripwire@"
_APPENDIX = "@shaderlink_appendix@"  # opens what we add to a source to see the value of a macro
_CLOCK_MACROS = ("__TIME__", "__DATE__", "__TIMESTAMP__")
_ENABLES_A_WARNING = re.compile(r"#pragma \w+ diagnostic (?:warning|error|fatal)")


def _in_ascii(folder: str) -> str:
    """DXC on Linux silently drops most include folders whose names are not ASCII, so it is given another spelling."""
    return folder if sys.platform == "win32" else re.sub(r"[^\0-\x7f]", lambda each: f"~u{ord(each[0]):x}~", folder)


def _as_on_disk(text: str) -> str:
    return re.sub(r"~u([0-9a-f]{2,5})~", lambda each: chr(int(each[1], 16)), text) if "~u" in text else text


def _command_line(call: Call) -> list[str]:
    source = f"./{call.source}" if call.source.startswith("-") else call.source
    entry = [] if call.profile.startswith("lib_") else ["-E", call.entry]
    folders = [word for folder in call.include_dirs for word in ("-I", _in_ascii(folder))]
    defines = [word for name, value in call.defines for word in ("-D", f"{name}={value}")]
    return [source, "-T", call.profile, *entry, *folders, *defines, *call.args]


def _run(session: Session, call: Call, *extra: str, appendix: str = "") -> tuple[Result, Includes]:
    includes = Includes(session, call)
    source, arguments = includes.source + appendix.encode(), [*_command_line(call), *extra]
    result = session.dxc.compile(source, arguments, lambda name: includes.load(_as_on_disk(name)))
    messages = includes.messages(_as_on_disk(result.messages))
    return result._replace(ok=result.ok and not includes.problems, messages=messages), includes


def _preprocess_without(session: Session, call: Call, *macros: str) -> tuple[Result, Includes]:
    """It is `ok` only if the source uses none of these macros."""
    tripwires = [f"-D{macro}={_TRIPWIRE}" for macro in macros]
    appendix = "".join(f"\n\n{_APPENDIX} {macro}\n" for macro in meaning(call.profile, call.args).macros_read)
    result, includes = _run(session, call, "-Wno-builtin-macro-redefined", *tripwires, "-P", appendix=appendix)
    is_tripped = _TRIPWIRE.encode() in result.output or _TRIPWIRE in result.messages
    return result._replace(ok=result.ok and not is_tripped), includes


def analyze(session: Session, request: Analyze) -> Analysis:
    call = request.call
    result, includes = _preprocess_without(session, call, "__LINE__", *_CLOCK_MACROS)
    uses_line_numbers = not result.ok
    if uses_line_numbers:
        result, includes = _preprocess_without(session, call, *_CLOCK_MACROS)
    analysis = Analysis(list(includes.paths), 1 if result.ok else 0, uses_line_numbers, messages=result.messages)
    output = result.output.rstrip(b"\0")
    if b"~u" in output:
        output = _as_on_disk(output.decode(errors="replace")).encode()
    text, _, analysis.macro_values = output.decode("latin-1").partition(_APPENDIX)
    if not result.ok or request.level == 1 or _ENABLES_A_WARNING.search(text):
        return analysis
    arguments = meaning(call.profile, call.args)
    # DXC generates code for every function of a library, and unused ones leave traces in the output.
    entry = None if arguments.is_library else call.entry
    with contextlib.suppress(UnreadableError):
        analysis.slice = slice_text(text, entry, includes.texts, is_strict=arguments.is_strict)
        analysis.level = 1 if analysis.slice.has_positions else request.level
    return analysis


def validate_and_sign(dxc: Dxc, container: bytes) -> bytes:
    verdict = dxc.validate(container)
    if not verdict.ok:
        raise BuildError(verdict.messages)
    return sign(verdict.output)


def stripped_reflection(result: Result) -> bytes:
    """The STAT part that DXC hands over separately, if the container lacks it."""
    blob = result.reflection
    if not blob or "STAT" in read_parts(result.output):
        return b""
    return (
        read_parts(blob).get("STAT", b"")
        if blob.startswith(b"DXBC")
        else blob[8 : 8 + int.from_bytes(blob[4:8], "little")]
    )


def _artifact(dxc: Dxc, call: Call, result: Result) -> Artifact:
    if call.tool == "exports":
        from shaderlink.ir import Module

        functions = Module(dxc.disassemble(result.output)).functions
        return Artifact(exports=tuple(sorted(each.name for each in functions if each.is_visible)))
    arguments = meaning(call.profile, call.args)
    if arguments.is_spirv:
        return Artifact(result.output)
    binary = result.output
    if arguments.is_validated:  # by DXC, as part of the compile
        binary = sign(binary) if arguments.is_understood or is_signed(binary) else validate_and_sign(dxc, binary)
    return Artifact(binary, result.pdb, stripped_reflection(result))


def _translate(session: Session, request: Compile) -> Compiled:
    from shaderlink.hlsl.slang_names import restore_names

    call, slang = request.call, session.slang(request.slang_library)
    started, includes = time.perf_counter(), Includes(session, call)
    # Slang has no `lib_6_x`; the profile only tells it which features it may use.
    arguments = [call.source, "-profile", call.profile.replace("6_x", "6_8")]
    arguments += [] if call.profile.startswith("lib_") else ["-entry", call.entry]
    arguments += [f"-I{folder}" for folder in call.include_dirs] + [f"-D{name}={value}" for name, value in call.defines]
    result, exports = slang.translate([*arguments, *call.args], includes.load)
    text, names = restore_names(result.output.decode(errors="replace"), exports)
    artifact = Artifact(text.encode(), exports=tuple(names)) if result.ok and not includes.problems else None
    return Compiled(list(includes.paths), artifact, includes.messages(result.messages), time.perf_counter() - started)


def compile_source(session: Session, request: Compile) -> Compiled:
    call, started = request.call, time.perf_counter()
    if call.tool == "slang":
        return _translate(session, request)
    result, includes = _run(session, call)
    artifact = _artifact(session.dxc, call, result) if result.ok else None
    return Compiled(list(includes.paths), artifact, result.messages, time.perf_counter() - started)


def identify(session: Session) -> Identity:
    dxc = session.dxc
    trial = dxc.compile(b"[numthreads(1, 1, 1)] void main() {}", ["trial.hlsl", "-T", "cs_6_0"], lambda _: None)
    return Identity(dxc.version(), trial.ok and is_signed(trial.output), dxc.can_link())
