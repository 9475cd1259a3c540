"""Prints a comparison as text, as Markdown or as JSON. The biggest changes come first in each."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import msgspec

from shaderlink.diagnostics import counted
from shaderlink.diff.compare import Comparison, Difference
from shaderlink.job import label_of
from shaderlink.writers.figures import NAMES

_COUNTS_ONLY = "The figures are counts of what the binaries hold, not GPU time."
_MOST_REASONS, _MOST_BINDINGS = 3, 8
# GitHub refuses a comment of over 65,536 characters. These are the shares of the table and of the errors.
_TABLE_CHARACTERS, _ERROR_CHARACTERS = 50_000, 10_000


def _growth(difference: Difference, name: str) -> int:
    return (difference.after or {}).get(name, 0) - (difference.before or {}).get(name, 0)


def _weight(differences: Sequence[Difference]) -> tuple[int, ...]:
    """A key that sorts the biggest change first. One permutation's gain does not cancel another's loss."""
    return tuple(-sum(abs(_growth(each, name)) for each in differences) for name in ("instructions", "size"))


@dataclass
class _Row:
    """The permutations of one shader that have come, gone or changed, summed."""

    differences: list[Difference]

    @property
    def change(self) -> str:
        return self.differences[0].change

    @property
    def label(self) -> str:
        first, count = self.differences[0], len(self.differences)
        about = [first.variant, counted(count, "permutation") if count > 1 else ""]
        name = first.name if count > 1 else label_of(first.name, first.defines.items())
        return f"{name} ({', '.join(filter(None, about))})" if any(about) else name

    def details(self) -> Iterator[str]:
        for lines, most in (
            ([each.reason for each in self.differences if each.change == "changed"], _MOST_REASONS),
            ([f"binding {line}" for each in self.differences for line in each.bindings], _MOST_BINDINGS),
        ):
            distinct = list(dict.fromkeys(lines))
            yield from distinct[:most]
            if distinct[most:]:
                yield f"and {len(distinct) - most} more, which --json lists"

    def figure(self, name: str) -> str:
        """Such as `120 -> 132 (+12)`. This is empty if there is nothing to tell."""
        if self.change != "changed":
            total = sum(abs(_growth(each, name)) for each in self.differences)
            return f"{total:,}" if total else ""
        pairs = [
            (each.before[name], each.after[name])
            for each in self.differences
            if each.before and each.after and name in each.before and name in each.after
        ]
        before, after = sum(each[0] for each in pairs), sum(each[1] for each in pairs)
        return f"{before:,} -> {after:,} ({after - before:+,})" if before != after else ""


def _rows(comparison: Comparison) -> list[_Row]:
    groups: dict[tuple[str, str, str], list[Difference]] = {}
    for each in sorted(comparison.differences, key=lambda each: (_weight([each]), [*each.defines.items()])):
        groups.setdefault((each.name, each.variant, each.change), []).append(each)
    return [_Row(groups[key]) for key in sorted(groups, key=lambda key: (_weight(groups[key]), key))]


def _summary(comparison: Comparison) -> str:
    changes = [each.change for each in comparison.differences]
    counts = (f"{changes.count(change)} {change}" for change in ("changed", "added", "removed"))
    return f"{', '.join(counts)}, {comparison.unchanged} unchanged"


def as_json(comparison: Comparison) -> str:
    content = {"version": 1, "shaders": [each for row in _rows(comparison) for each in row.differences]}
    return msgspec.json.format(msgspec.json.encode(content), indent=1).decode() + "\n"


def as_text(comparison: Comparison) -> str:
    lines = []
    for row in _rows(comparison):
        figures = ", ".join(f"{name} {figure}" for name in NAMES if (figure := row.figure(name)))
        lines += [f"{row.change:8}{row.label}", *(f"{'':8}{each}" for each in (*row.details(), figures) if each)]
    lines.append(_summary(comparison) + (f". {_COUNTS_ONLY}" if lines else ""))
    return "".join(f"{each}\n" for each in lines)


def _fence_for(text: str, shortest: int) -> str:
    return "`" * max(shortest, 1 + max(map(len, re.findall("`+", text)), default=0))


def _code(text: str) -> str:
    """Names come from the pull request. In a code span they cannot become a link, a mention or HTML."""
    text = " ".join(text.split())
    fence, gap = _fence_for(text, 1), " " if "`" in text else ""
    return f"{fence}{gap}{text}{gap}{fence}"


def _table(rows: Sequence[_Row]) -> Iterator[str]:
    names = [name for name in NAMES if any(row.figure(name) for row in rows)]
    yield f"| Shader | Change | {''.join(f'{name} | ' for name in names)}Why |"
    yield f"|---|---|{'--:|' * len(names)}---|"
    room = _TABLE_CHARACTERS
    for index, row in enumerate(rows):
        figures = (row.figure(name).replace("->", "→") for name in names)
        cells = [_code(row.label), row.change, *figures, "<br>".join(map(_code, row.details()))]
        line = "| " + " | ".join(each.replace("|", "\\|") for each in cells) + " |"
        if (room := room - len(line)) < 0:
            yield f"\nThe table leaves out {counted(len(rows) - index, 'smaller change')}, which `--json` lists."
            break
        yield line


def as_markdown(comparison: Comparison, revision: str, errors: str) -> str:
    blocks = [f"### Shaders since {_code(revision)}", f"{_summary(comparison)}."]
    if errors:
        shown = errors.rstrip() if len(errors) <= _ERROR_CHARACTERS else f"{errors[:_ERROR_CHARACTERS]}\n..."
        blocks.append(f"{_fence_for(shown, 3)}text\n{shown}\n{_fence_for(shown, 3)}")
    if rows := _rows(comparison):
        blocks += ["\n".join(_table(rows)), _COUNTS_ONLY]
    return "\n\n".join([*blocks, *(f"Note: {_code(each)}" for each in comparison.notes)]) + "\n"
