"""Reads the key `budget`."""

from __future__ import annotations

from collections.abc import Mapping

from shaderlink.config.model import Values
from shaderlink.config.nodes import Problems
from shaderlink.config.settings import parse_size
from shaderlink.diagnostics import did_you_mean
from shaderlink.job import Job
from shaderlink.writers.figures import IN_BYTES, NAMES, has_only_size

_LARGEST = 2**63 - 1  # The ledger cannot store a larger number.


def _limit(name: str, written: str, problems: Problems) -> int | None:
    try:
        if 0 <= (limit := parse_size(written) if name in IN_BYTES else int(written)) <= _LARGEST:
            return limit
    except (ValueError, OverflowError):
        pass
    wanted = "a size such as 512 or 16K" if name in IN_BYTES else "a whole number such as 2000"
    problems.add(written, f"the budget for '{name}' takes {wanted}, not '{written}'")
    return None


def read_budget(written: Values, problems: Problems) -> dict[str, int | None]:
    budget = {}
    for name, value in written.items():
        if name in NAMES:
            budget[str(name)] = None if value is None else _limit(name, value, problems)
        else:
            hint = did_you_mean(name, NAMES) or f"; the figures are {', '.join(NAMES)}"
            problems.add(name, f"unknown figure '{name}' in a budget{hint}")
    return budget


def limits_of(budget: Mapping[str, int | None]) -> tuple[tuple[str, int], ...]:
    return tuple((name, limit) for name in NAMES if (limit := budget.get(name)) is not None)


def refuse_unknowable(key: str, job: Job, problems: Problems) -> None:
    for name, _ in job.budget:
        if name != "size" and has_only_size(job):
            what = "targets DXBC" if job.target == "dxbc" else "is LLVM text"
            problems.add(
                key, f"'{key}' {what}, whose only figure is 'size'; lift its budget with 'budget: {{{name}: null}}'"
            )
