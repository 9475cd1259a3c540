"""Prints docs/arguments.md from the tables of options: `python docs/write_arguments.py > docs/arguments.md`."""

import collections
from collections.abc import Iterable

from shaderlink.compilers.fxc.arguments import KNOWN
from shaderlink.compilers.options import OPTIONS, WITHOUT_EFFECT, Form, Option

PAGE = """# The known arguments

<!-- docs/write_arguments.py writes this page. -->

shaderlink has a table of DXC's arguments, which gives the highest exact [cache level](cache.md) that is safe with each.
An argument that is not in the table is passed on to DXC, and holds its shaders to level 1. Many arguments may also be
written with a slash in place of the dash, and some with an underscore in place of a hyphen. `…` stands for a value.

## Accepted

| Highest level | Why | Arguments |
|---|---|---|
{accepted}

These are accepted and not passed on, because DXC's library always acts as if they were given: {dropped}.

## Refused in a config

[`shaderlink-dxc`](moving.md#dxc) takes most of these. A config takes `-Fd` [with a folder](config.md#arguments).

| Arguments | Why, or what to write instead |
|---|---|
{refused}

## FXC

The target `dxbc` takes only the arguments below. `-Zi` and `-Zss` hold a shader to level 1, and
`-enable_unbounded_descriptor_tables` must stand under `dxbc_args`.

{fxc}"""


def written(options: Iterable[Option]) -> str:
    def one(option: Option) -> str:
        return option.spellings[0] + ("…" if option.form is Form.JOINED else " …" * option.value_count)

    return ", ".join(f"`{one(each)}`" for each in options)


def page() -> str:
    accepted, refused = collections.defaultdict(list), collections.defaultdict(list)
    for option in (each for each in OPTIONS.values() if each.name not in WITHOUT_EFFECT):
        why = option.why or ("unused variables and resources stay in the key" if option.sees_unused_data else "")
        (refused[option.refusal] if option.refusal else accepted[option.level, why]).append(option)
    by_level = sorted(accepted.items(), key=lambda row: (-row[0][0], row[0][1]))
    return PAGE.format(
        accepted="\n".join(f"| {level} | {why} | {written(options)} |" for (level, why), options in by_level),
        dropped=written(OPTIONS[each] for each in WITHOUT_EFFECT),
        refused="\n".join(f"| {written(options)} | {why} |" for why, options in refused.items()),
        fxc=written(each for each in OPTIONS.values() if each.name in KNOWN),
    )


if __name__ == "__main__":
    print(page())
