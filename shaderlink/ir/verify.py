"""Checks a copy of a module with llvmlite, which reads DXIL but cannot write it."""

from __future__ import annotations

import re

from shaderlink.ir.debug_info import strip_debug_info
from shaderlink.ir.dx_metadata import is_dxil
from shaderlink.ir.module import Module
from shaderlink.ir.tokens import IrError


def modern_copy(text: str) -> str:
    """DXIL without what today's LLVM rejects: its data layout, bare `sret`, and 3.7's metadata."""
    module = Module(text)
    if not is_dxil(module):
        return text
    layouts = [entity for entity in module.entities if entity.words[:2] == ["target", "datalayout"]]
    debug_intrinsics = [each for each in module.functions if each.name.startswith("llvm.dbg.")]
    module.remove([*layouts, *debug_intrinsics, *module.metadata.values()])
    for function in module.functions:
        strip_debug_info(function, all_metadata=True)
        for index in reversed([index for index, word in enumerate(function.words) if word in ("sret", "byval")]):
            function.replace(index, index + 1)
    return str(module)


def verify(text: str, file_name: str) -> None:
    import llvmlite.binding as llvm

    copy = modern_copy(text)
    try:
        # llvmlite takes only valid UTF-8, and stops reading at a NUL.
        readable = copy.encode(errors="replace").decode().replace("\0", "?").removeprefix("\ufeff")
        with llvm.create_context() as context, llvm.parse_assembly(readable, context) as module:
            module.verify()
    except (RuntimeError, UnicodeDecodeError) as error:
        message = str(error).removeprefix("LLVM IR parsing error\n").strip()
        # The line and column are those of the copy, so they are shown only if the copy equals the user's text.
        located = re.sub(r"^<string>(:\d+:\d+)", lambda at: file_name + (at[1] if copy == text else ""), message)
        raise IrError(located if located != message else f"{file_name}: error: {message}") from None
