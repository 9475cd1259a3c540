"""Runs a pipeline, and finds the pass to blame when the result is wrong."""

from __future__ import annotations

import contextlib
import io
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from shaderlink import plugins
from shaderlink.diagnostics import BuildError, ShaderlinkError
from shaderlink.ir import Module
from shaderlink.job import PassSpec
from shaderlink.passes.base import PassError
from shaderlink.passes.registry import run_pass

T = TypeVar("T")


class Step(NamedTuple):
    """One pass that has run: its name, the module's text after it, and what it printed."""

    name: str
    text: str
    printed: str


def run_chain(module: Module, pipeline: Sequence[PassSpec], root: str) -> list[Step]:
    steps = []
    for spec in pipeline:
        try:
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                run_pass(spec, module, root)
            steps.append(Step(spec.name, str(module), printed.getvalue()))
        except ShaderlinkError as error:
            raise PassError(f"error: pass '{spec.name}': {error}") from None
        except (Exception, SystemExit) as error:
            raise PassError(f"error: pass '{spec.name}' raised {plugins.describe_exception(error)}") from None
    return steps


def check_result(original: str, steps: Sequence[Step], check: Callable[[str], T], printed: str) -> T:
    """Return `check` of the last step's text.

    If that fails, blame the pass after the last text that `check` accepts.
    """
    try:
        return check(steps[-1].text)
    except BuildError as error:
        lead = f"{printed}\n" if printed else ""
        texts = [original, *(step.text for step in steps)]
        for index in reversed(range(len(steps))):
            if texts[index] != texts[index + 1] and _is_sound(texts[index], check):
                raise PassError(f"{lead}error: pass '{steps[index].name}' broke the module:\n{error}") from None
        raise


def _is_sound(text: str, check: Callable[[str], object]) -> bool:
    try:
        check(text)
    except BuildError:
        return False
    return True
