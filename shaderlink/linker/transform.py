"""Runs a pipeline, on a container or on LLVM text, and checks what comes out."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Callable, Sequence

from shaderlink.compilers.dxc.library import Dxc
from shaderlink.diagnostics import BuildError
from shaderlink.dxil.container import write_parts
from shaderlink.ir import Module, written_name
from shaderlink.ir.dx_metadata import is_dxil
from shaderlink.ir.linkage import detect_convention, mark_exports, unmark_exports
from shaderlink.ir.tokens import IrError
from shaderlink.ir.verify import verify
from shaderlink.job import Artifact
from shaderlink.linker import guard
from shaderlink.linker.program import Program, assemble, repair_shader_flags
from shaderlink.linker.requests import Derived, Transform, TransformText
from shaderlink.passes.chain import Step, check_result, run_chain

_RESULT = "the module after its passes"


def _printed(steps: Sequence[Step], print_after_all: bool) -> str:
    pieces = []
    for step in steps:
        pieces += [step.printed, f"; *** IR after {step.name} ***\n{step.text}\n" if print_after_all else ""]
    return "".join(pieces).rstrip().encode(errors="replace").decode()


def _without_marks(text: str) -> Module:
    """Parse `text`, and remove the "hlsl.export" attributes that `mark_exports` added for the passes."""
    module = Module(text, _RESULT)
    unmark_exports(module)
    return module


def _is_among(authored: tuple[str, ...] | None) -> Callable[[str], bool] | None:
    if authored is None:
        return None
    names = frozenset(authored)
    return lambda symbol: symbol in names or written_name(symbol) in names


def _functions_of(text: str) -> list[str]:
    return re.findall(r"^define [^@]*(@[^(]*)", text, re.MULTILINE)


def transform(dxc: Dxc, request: Transform, root: str) -> Derived:
    def run(module: Module) -> tuple[str, list[Step]]:
        mark_exports(module, request.convention or "external", _is_among(request.authored_exports))
        return str(module), run_chain(module, request.pipeline, root)

    program = Program(dxc, request.artifact)
    module = program.module()
    original, code_before = str(module), guard.code_facts(module)
    marked, steps = run(module)
    # The debugger's copy of the code has names that must not ship, so it goes through the passes separately.
    # `debug_texts` maps the program's text at each step to the text of that copy at the same step.
    debug_texts: dict[str, str] = {}
    original_debug = None
    if debug_module := program.debug_module():
        original_debug = str(debug_module)
        marked_debug, debug_steps = run(debug_module)
        debug_texts = {marked: marked_debug} | {a.text: b.text for a, b in zip(steps, debug_steps, strict=True)}

    @functools.cache
    def llvmlite_reads_the_original() -> bool:
        try:
            verify(original, _RESULT)
        except IrError:
            return False
        return True

    def rebuilt(marked_text: str) -> tuple[Artifact, list[str]]:
        text = str(changed := _without_marks(marked_text))
        debug_text = str(_without_marks(debug_texts[marked_text])) if debug_texts else None
        if (text, debug_text) == (original, original_debug):
            return request.artifact, []
        if debug_text and _functions_of(debug_text) != _functions_of(text):
            raise BuildError("the program and its copy for the debugger now have different functions")
        try:
            verify(text, _RESULT)
        except IrError:
            if llvmlite_reads_the_original():  # If llvmlite rejects the original too, only DXC can judge.
                raise
        artifact = program.rebuild(text, debug_text, validate=request.validate)
        result = Program(dxc, artifact)
        before = guard.container_facts(program) | code_before
        after = guard.container_facts(result) | guard.code_facts(changed)
        guard.check(before, after, module.accepted_losses)
        guard.check_nothing_leaked(program, result, text)
        return artifact, guard.additions(before, after, module.accepted_losses)

    printed = _printed(steps, request.print_after_all)
    artifact, warnings = check_result(marked, steps, rebuilt, printed)
    return Derived(artifact, "\n".join(filter(None, [printed, *warnings])))


def transform_text(dxc: Dxc | None, request: TransformText, root: str) -> Derived:
    original = request.text.decode(errors="surrogateescape")
    module = Module(original, request.file_name)
    verify(original, request.file_name)
    convention = request.convention or detect_convention(module)
    mark_exports(module, convention)
    marked = str(module)
    steps = run_chain(module, request.pipeline, root)

    def checked(text: str) -> str:
        # The "hlsl.export" attribute stays only if the module's own compiler marks exports that way.
        result = Module(text, _RESULT) if convention == "attribute" else _without_marks(text)
        if str(result) != original:
            verify(str(result), _RESULT)
            if is_dxil(result) and dxc:
                with contextlib.suppress(BuildError):  # Text need not be complete enough to assemble.
                    container = write_parts(assemble(dxc, str(result)))
                    repair_shader_flags(result, dxc.validate(container).messages)
        return str(result)

    printed = _printed(steps, request.print_after_all)
    text = check_result(marked, steps, checked, printed) if steps else original
    if text != original and is_dxil(module) and not dxc:
        printed += "\nwarning: no DXC was found, so the shader flags of this module may not match its new code"
    return Derived(Artifact(text.encode(errors="surrogateescape")), printed.lstrip("\n"))
