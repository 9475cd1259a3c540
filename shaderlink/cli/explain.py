"""`shaderlink explain`."""

from __future__ import annotations

import sys
from argparse import Namespace

from msgspec import structs

from shaderlink.builder import driver
from shaderlink.builder.build import UP_TO_DATE, Build
from shaderlink.builder.report import outcomes_of
from shaderlink.builder.selection import only
from shaderlink.cli import console, reports
from shaderlink.cli.inputs import load
from shaderlink.cli.status import DONE
from shaderlink.diagnostics import say
from shaderlink.files import write_through
from shaderlink.service.service import Service


def explain(arguments: Namespace) -> int:
    plan, settings = load(arguments)
    units = only(plan.units, arguments.only)
    with Service(structs.replace(settings, cluster=None), may_upload=False) as service:
        report = Build.dry_run(driver.open_project(service, plan, arguments.config, arguments.out), units)
    verbs = {"compiled": "build", "cached": "restore", "unchanged": "keep", "failed": "fail"}
    outcomes = outcomes_of(report)
    for outcome in outcomes:
        if outcome.reason != UP_TO_DATE:
            say(f"{verbs[outcome.status]:8}{outcome.label}: {outcome.reason}\n", sys.stdout)
    say("".join(f"{'note':8}{line}\n" for line in console.limit_lines(report)), sys.stdout)
    counts = [sum(each.status == status for each in report.shaders) for status in ("compiled", "cached", "unchanged")]
    say("{} to build, {} to restore from the cache, {} up to date\n".format(*counts), sys.stdout)
    if arguments.report:
        write_through(arguments.report, reports.json_report(report))
    return DONE
