"""`shaderlink verify`."""

from __future__ import annotations

import random
import sys
from argparse import Namespace

from msgspec import structs

from shaderlink.builder import driver
from shaderlink.builder.verify import differences, mend
from shaderlink.cli.inputs import load
from shaderlink.cli.status import DONE, FAILED
from shaderlink.compilers.limit import HIGHEST_LEVEL
from shaderlink.diagnostics import counted, say
from shaderlink.service.service import Service


def verify(arguments: Namespace) -> int:
    plan, settings = load(arguments)
    units = [unit for unit in plan.units if unit.outputs]
    if arguments.sample and arguments.sample < len(units):
        units = random.Random(arguments.seed).sample(units, arguments.sample)
    with (
        Service(structs.replace(settings, cache_level=1, cluster=None), use_cache=False) as service,
        Service(structs.replace(settings, cache_level=HIGHEST_LEVEL, cluster=None), may_upload=False) as at_level_four,
    ):
        service.require_version(settings.dxc_version)
        project = driver.open_project(service, plan, arguments.config, arguments.out)
        found, notes, differing = differences(project, units, at_level_four)
    for difference in found:
        say(f"error: {difference}\n", sys.stderr)
    for note in notes:
        say(f"note: {note}\n", sys.stderr)
    if differing:
        with Service(structs.replace(settings, cluster=None)) as service:
            mend(driver.open_project(service, plan, arguments.config, arguments.out), differing)
    say(f"verified {len(units)}: {counted(len(found), 'difference')}\n", sys.stdout)
    return FAILED if found else DONE
