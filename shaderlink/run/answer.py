"""Answers one task with the compiler that it names."""

from __future__ import annotations

import json
from typing import Any, cast

from shaderlink.compilers.base import AnalyzingCompiler, Compiler
from shaderlink.job import Artifact, Shader
from shaderlink.linker import requests
from shaderlink.linker.requests import Derived
from shaderlink.run import protocol
from shaderlink.run.opened_files import with_opened_files
from shaderlink.run.protocol import Task
from shaderlink.run.worker_state import WorkerState
from shaderlink.writers.base import RunWriter, Translate, Write
from shaderlink.writers.figures import Measure
from shaderlink.writers.table import WRITERS


def _answer_with_linker(task: Task, compiler: Compiler | None) -> Derived:
    # Most workers only compile, and need not pay for importing the IR model.
    from shaderlink.compilers.dxc.compiler import DxcCompiler
    from shaderlink.linker import describe, link, transform

    request, dxc = task.request, compiler.library if isinstance(compiler, DxcCompiler) else None
    if isinstance(request, requests.TransformText):
        return transform.transform_text(dxc, request, task.root)
    assert dxc
    if isinstance(request, requests.Transform):
        return transform.transform(dxc, request, task.root)
    if isinstance(request, requests.LinkLibraries):
        return link.link(dxc, request)
    assert isinstance(request, requests.Inspect)
    return Derived(Artifact(describe.as_json(describe.inspection_of(dxc, request.container))))


def answer(state: WorkerState, task: Task) -> object:
    compiler: Any = state.compiler(task) if task.tool else None
    match request := task.request:
        case protocol.Load():
            return True
        case protocol.Identify():
            return compiler.identify()
        case protocol.Analyze():
            return cast(AnalyzingCompiler, compiler).analyze(
                request.call, state.read, request.depth, state.find_unchecked
            )
        case protocol.TrySlices():
            return cast(AnalyzingCompiler, compiler).slices_soundly(
                with_debug_information=request.with_debug_information
            )
        case protocol.Compile():
            return cast(Compiler, compiler).compile(request.call, state.read)
        case Write():
            data, warning = WRITERS[request.format].write(
                Shader(name="", stem="", profile=""), request.artifact, {task.tool: compiler}
            )
            return Derived(Artifact(data), warning)
        case Translate():
            from shaderlink.writers.translation import translate

            return Derived(translate(compiler, request))
        case Measure():
            from shaderlink.writers.figures import dxil, spirv

            counts = dxil.count(compiler.library.disassemble(request.code)) if compiler else spirv.count(request.code)
            return Derived(Artifact(json.dumps(counts).encode()))
        case RunWriter():
            from shaderlink.writers.user import run_writer

            return with_opened_files(lambda: run_writer(request, task.root), task.root, state.read)
        case requests.Transform() | requests.TransformText() if any(each.code_digest for each in request.pipeline):
            return with_opened_files(lambda: _answer_with_linker(task, compiler), task.root, state.read)
    return _answer_with_linker(task, compiler)
