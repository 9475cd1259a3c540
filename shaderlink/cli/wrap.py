"""`shaderlink wrap`."""

from __future__ import annotations

from argparse import Namespace

from shaderlink.cli.status import DONE
from shaderlink.stand_in.building import build_stand_in


def wrap(arguments: Namespace) -> int:
    stand_in, *others = build_stand_in(arguments.library, arguments.out)
    print(f"wrote {stand_in}. Put it where your engine loads DXC from, with these beside it:", *others, sep="\n  ")
    return DONE
