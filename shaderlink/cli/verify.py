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
from shaderlink.diagnostics import counted, say
from shaderlink.service.service import Service


def verify(arguments: Namespace) -> int:
    plan, settings = load(arguments)
    units = [unit for unit in plan.units if unit.outputs]
    if arguments.sample and arguments.sample < len(units):
        units = random.Random(arguments.seed).sample(units, arguments.sample)
    with Service(structs.replace(settings, cache_level=1, cluster=None), use_cache=False) as service:
        service.require_version(settings.dxc_version)
        found, varying, differing = differences(
            driver.open_project(service, plan, arguments.config, arguments.out), units
        )
    for difference in found:
        say(f"error: {difference}\n", sys.stderr)
    for label in varying:
        say(
            f"note: the compiler's own output for {label} differs from run to run, so it cannot be compared\n",
            sys.stderr,
        )
    if differing:
        with Service(structs.replace(settings, cluster=None)) as service:
            mend(driver.open_project(service, plan, arguments.config, arguments.out), differing)
    say(f"verified {len(units)}: {counted(len(found), 'difference')}\n", sys.stdout)
    return FAILED if found else DONE
