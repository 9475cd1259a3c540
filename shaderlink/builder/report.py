"""What a build did. The fields are public: docs/cli.md describes them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct

from shaderlink.compilers.limit import Limit
from shaderlink.job import Defines, Shader, Unit, label_of

Status = Literal["compiled", "cached", "unchanged", "failed"]


class Outcome(Struct, gc=False):
    """What came of one shader, link or bundle."""

    name: str
    defines: dict[str, str]
    output: str | None
    status: Status
    reason: str
    outputs: tuple[str, ...] = ()
    written: tuple[str, ...] = ()
    messages: str = ""
    signed: bool = False
    seconds: float = 0.0
    limit: Limit | None = None
    variant: str = ""  # This is empty unless the build has several variants.
    equivalent: bool = False
    hash: str | None = None

    @property
    def label(self) -> str:
        return label_of(self.name, self.defines.items()) + (f" ({self.variant})" if self.variant else "")


class Report(Struct, kw_only=True):
    """What came of one build."""

    version: int = 1
    compiles: int = 0
    preprocesses: int = 0
    audits: int = 0
    shaders: list[Outcome] = []
    bundles: list[Outcome] = []
    not_attempted: int = 0
    removed: list[str] = []
    unused_axes: dict[str, list[str]] = {}
    warnings: list[str] = []
    errors: list[str] = []
    seconds: float = 0.0
    seconds_saved: float = 0.0
    seconds_avoidable: float = 0.0

    @property
    def ok(self) -> bool:
        failed = any(each.status == "failed" for each in outcomes_of(self))
        return not (failed or self.errors or self.not_attempted)


def outcomes_of(report: Report) -> list[Outcome]:
    return [*report.shaders, *report.bundles]


def labels_by_limit(report: Report) -> dict[Limit, list[str]]:
    """The shaders that are held to a lower cache level, with the commonest cause first."""
    labels: dict[Limit, list[str]] = {}
    for outcome in report.shaders:
        if outcome.limit:
            labels.setdefault(outcome.limit, []).append(outcome.label)
    return dict(sorted(labels.items(), key=lambda pair: -len(pair[1])))


def _has_no_effect(axis: str, permutations: list[tuple[Defines, bytes]]) -> bool:
    """Whether there are permutations that differ only in this axis, and all such have the same bytes.

    `exclude` may leave a permutation with nothing to be compared with. It needs no comparison if it lacks the macro.
    """
    binary_by_other_axes: dict[Defines, bytes] = {}
    values_by_other_axes: dict[Defines, set[str | None]] = {}
    for values, binary in permutations:
        other_axes = tuple(pair for pair in values if pair[0] != axis)
        if binary_by_other_axes.setdefault(other_axes, binary) != binary:
            return False
        values_by_other_axes.setdefault(other_axes, set()).add(dict(values).get(axis))
    every_value = set[str | None]().union(*values_by_other_axes.values())
    is_compared = all(None in each or each == every_value for each in values_by_other_axes.values())
    return is_compared and len(binary_by_other_axes) < len(permutations)


def unused_axes(built: Sequence[tuple[Shader, bytes]], planned: Iterable[Unit]) -> dict[str, list[str]]:
    """For each shader's name, the permutation axes that never change its bytes."""
    by_name: dict[tuple[str, str], list[tuple[Defines, bytes]]] = {}
    for shader, binary in built:
        by_name.setdefault((shader.name, shader.variant), []).append((shader.permutation, binary))
    unused: dict[str, list[str]] = {}
    for (name, _), permutations in by_name.items():
        idle = []
        if len(permutations) > 1:
            axes = dict.fromkeys(macro for values, _ in permutations for macro, _ in values)
            idle = [axis for axis in axes if _has_no_effect(axis, permutations)]
        # An axis counts as unused only if it is unused in every variant.
        unused[name] = [axis for axis in unused.get(name, idle) if axis in idle]
    if any(unused.values()):
        # An axis may matter in the very permutations that failed, or that the build was not asked for.
        finished = {shader.id for shader, _ in built}
        unused |= {each.name: [] for each in planned if isinstance(each, Shader) and each.id not in finished}
    return {name: axes for name, axes in unused.items() if axes}
