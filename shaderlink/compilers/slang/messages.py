"""Puts Slang's diagnostics into the form in which DXC prints its own, which editors and CI logs know."""

from __future__ import annotations

import re

# Before 2026.2 there is only this form: `a.slang(5): error 30015: undefined identifier 'x'.`
_PLAIN = re.compile(r"(.*?)\((\d+)\): (note|warning|error|fatal error|internal error)(?: (\d+))?: (.*)")


def as_dxc_prints(diagnostics: str) -> str:
    """A machine-readable line holds a code, a severity, a file, a range and a message, with tabs between them."""
    lines: list[str] = []
    for line in diagnostics.splitlines():
        match line.split("\t", 7):
            case [_, "span", _, _, _, _, _, detail] if lines:  # A span adds detail to the line before it.
                if detail not in lines[-1]:
                    lines[-1] += f": {detail}"
            case [code, severity, file, row, column, _, _, message] if row.isdigit():
                place = f"{file}:{row}:{column}: " if file else ""
                lines.append(f"{place}{severity}: [{code}] {message}")
            case _ if plain := _PLAIN.fullmatch(line):
                file, row, severity, code, message = plain.groups()
                place = f"{file}:{row}: " if file else ""
                lines.append(f"{place}{severity}: [E{code}] {message}" if code else f"{place}{severity}: {message}")
            case _ if line:
                lines.append(line)
    return "\n".join(lines)
