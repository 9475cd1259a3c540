"""Runs Slang, which turns a source into HLSL for DXC."""

from __future__ import annotations

import time

from shaderlink.engine.protocol import Artifact, Compile, Compiled
from shaderlink.engine.worker.includes import Includes
from shaderlink.engine.worker.session import Session
from shaderlink.hlsl.slang_names import restore_names


def translate(session: Session, request: Compile) -> Compiled:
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
