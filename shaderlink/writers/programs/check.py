"""Checks each pair of permutations of a program's stages that agree on their shared axes.

Most permutations of a shader have the same signature and the same bindings. So the distinct ones are numbered, the
permutations are grouped by the values of the shared axes, and two numbers that meet in a group are compared once.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

from shaderlink.diagnostics import counted
from shaderlink.job import Profile, Shader, Stage
from shaderlink.writers.programs import bindings, direct3d, located
from shaderlink.writers.programs.interface import Finding, Interface, common_findings, listing
from shaderlink.writers.reflected import Reflected

_MOST_SHOWN = 10
_TESSELLATED = {"isoline": "line", "tri": "triangle", "quad": "triangle"}

T = TypeVar("T", bound=Hashable)


class _Meeting(NamedTuple, Generic[T]):
    """Two things that must fit, the first two shaders that have them, and the number of such pairs of shaders."""

    ours: T
    theirs: T
    first: Shader
    second: Shader
    pairs: int


class _Numbered(Generic[T]):
    """Something of each permutation of one stage, such as its outputs, with the equal ones numbered alike."""

    def __init__(self, stage: Stage, shaders: Sequence[Reflected], read: Callable[[Reflected], Iterable[T]]) -> None:
        numbers: dict[T, int] = {}
        by_content: dict[object, list[int]] = {}
        self.stage, self._numbers = stage, list[tuple[Shader, list[int]]]()
        for each in shaders:
            # Slang's semantics are not in its SPIR-V, so equal binaries may still have other signatures.
            if (content := (each.binary, id(each.entries))) not in by_content:
                by_content[content] = [numbers.setdefault(item, len(numbers)) for item in read(each)]
            self._numbers.append((each.shader, by_content[content]))
        self.items = list(numbers)

    def grouped(self, axes: Sequence[str]) -> dict[object, dict[int, list[Shader]]]:
        groups: dict[object, dict[int, list[Shader]]] = {}
        for shader, numbers in self._numbers:
            group = groups.setdefault(shader.values_of(axes), {})
            for number in numbers:
                group.setdefault(number, []).append(shader)
        return groups


def _meetings(ours: _Numbered[T], theirs: _Numbered[T]) -> Iterator[_Meeting[T]]:
    axes, found = ours.stage.shared_axes(theirs.stage), dict[tuple[int, int], tuple[Shader, Shader, int]]()
    their_groups = theirs.grouped(axes)
    for values, group in ours.grouped(axes).items():
        for (a, firsts), (b, seconds) in itertools.product(group.items(), their_groups.get(values, {}).items()):
            first, second, pairs = found.get((a, b), (firsts[0], seconds[0], 0))
            found[a, b] = first, second, pairs + len(firsts) * len(seconds)
    return (_Meeting(ours.items[a], theirs.items[b], *shaders) for (a, b), shaders in found.items())


def _messages(
    meeting: _Meeting[T], found: Sequence[Finding], verb: str, sides: Sequence[tuple[str, list[str]]]
) -> Iterator[Finding]:
    """One message for all that was found of a meeting. `sides` has a title and a listing for each of the two stages."""
    first, *others = sorted(found, key=lambda each: not each.is_error)
    severity = "error" if first.is_error else "warning"
    lines = [f"{severity}: {meeting.first.label} and {meeting.second.label} {verb} {first.text}"]
    lines += (f"  {each.text}" for each in others)
    for shader, (title, listed) in zip((meeting.first, meeting.second), sides, strict=True):
        lines += [f"  {title} {shader.label}", *listed]
    if meeting.pairs > 1:
        lines.append(f"  the same holds for {counted(meeting.pairs - 1, 'more pair')} of permutations")
    yield Finding("\n".join(lines), first.is_error)


class _Check:
    """The check of one program."""

    def __init__(self, stages: Sequence[Stage], shaders: Sequence[Reflected]) -> None:
        self._stages, self._target = stages, shaders[0].shader.target
        self._is_direct3d = self._target in ("dxil", "dxbc")
        self._shaders = {stage: [each for each in shaders if each.shader.name == stage.name] for stage in stages}

    def _interfaces(self, stage: Stage, *, is_output: bool) -> _Numbered[Interface]:
        def read(each: Reflected) -> list[Interface]:
            kind = Profile(each.shader.profile).stage
            if self._is_direct3d:
                return [direct3d.interface_of(each.binary, kind, is_output=is_output)]
            return [located.interface_of(each, kind, is_output=is_output)]

        return _Numbered(stage, self._shaders[stage], read)

    def signatures(self) -> Iterator[Finding]:
        noun = "register" if self._is_direct3d else "location"
        for before, after in itertools.pairwise(self._stages):
            for meeting in _meetings(
                self._interfaces(before, is_output=True), self._interfaces(after, is_output=False)
            ):
                outputs, inputs = meeting.ours, meeting.theirs
                found = [*common_findings(outputs, inputs)]
                if self._is_direct3d:
                    found += direct3d.findings(outputs, inputs)
                else:
                    found += located.findings(outputs, inputs, self._target)
                if found:
                    sides = (
                        ("the outputs of", listing(outputs.varyings, noun)),
                        ("the inputs of", listing(inputs.varyings, noun)),
                    )
                    yield from _messages(meeting, found, "do not fit:", sides)

    def primitives(self) -> Iterator[Finding]:
        """A geometry shader must take what the tessellator makes. Only the hull shader tells whether that is points."""
        by_kind = {
            Profile(shaders[0].shader.profile).stage: stage for stage, shaders in self._shaders.items() if shaders
        }
        if not (maker := by_kind.get("hs") or by_kind.get("ds")) or "gs" not in by_kind:
            return
        geometry = self._interfaces(by_kind["gs"], is_output=False)
        for meeting in _meetings(self._interfaces(maker, is_output=True), geometry):
            made, taken = meeting.ours.primitive or _TESSELLATED.get(meeting.ours.domain), meeting.theirs.primitive
            if made and made != taken and (meeting.ours.stage, taken) != ("ds", "point"):
                names = f"{meeting.first.label} and {meeting.second.label}"
                yield Finding(f"error: {names} do not fit: the tessellator makes a {made}, but a {taken} is read")

    def unpaired(self) -> Iterator[Finding]:
        """One stage may have more permutations than another. If each has some of its own, that is likely a slip."""
        for ours, theirs in itertools.combinations(self._stages, 2):
            axes = ours.shared_axes(theirs)
            a, b = ({each.shader.values_of(axes): each for each in self._shaders[stage]} for stage in (ours, theirs))
            if alone := next(zip((a[v] for v in a if v not in b), (b[v] for v in b if v not in a), strict=False), None):
                names = " and ".join(each.shader.label for each in alone)
                cause = f"neither has a partner with its values of {', '.join(axes)}"
                yield Finding(f"warning: {names} are not checked, because {cause}", is_error=False)

    def bindings(self) -> Iterator[Finding]:
        reader = bindings.Bindings(self._target)
        numbered = [_Numbered(stage, shaders, reader.of) for stage, shaders in self._shaders.items()]
        for ours, theirs in itertools.combinations(numbered, 2):
            for meeting in _meetings(ours, theirs):
                if found := [*bindings.findings(meeting.ours, meeting.theirs, self._target)]:
                    sides = [("the binding in", bindings.listing_of(each)) for each in (meeting.ours, meeting.theirs)]
                    yield from _messages(meeting, found, "disagree on", sides)


def check(stages: Sequence[Stage], shaders: Sequence[Reflected]) -> tuple[str, str]:
    """The errors and the warnings of a program. `shaders` has the permutations of all its stages."""
    program = _Check(stages, shaders)
    found = list(
        dict.fromkeys([*program.signatures(), *program.primitives(), *program.bindings(), *program.unpaired()])
    )

    def shown(*, is_error: bool) -> str:
        texts = [each.text for each in found if each.is_error == is_error]
        rest = [f"  and {len(texts) - _MOST_SHOWN} more like these"] if texts[_MOST_SHOWN:] else []
        return "\n".join([*texts[:_MOST_SHOWN], *rest])

    return shown(is_error=True), shown(is_error=False)
