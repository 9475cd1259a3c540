"""`build`, `explain` and `verify`."""

from __future__ import annotations

import random
import sys
from argparse import Namespace

from msgspec import structs

from shaderlink import driver
from shaderlink.cli import FAILED, console, reports
from shaderlink.cli.arguments import settings_in
from shaderlink.cli.no_op import NOTE_SEPARATOR
from shaderlink.config.planner import load_plan
from shaderlink.config.settings import resolve_settings
from shaderlink.diagnostics import ShaderlinkError, as_error, counted
from shaderlink.engine.build import UP_TO_DATE, Build
from shaderlink.engine.engine import Engine
from shaderlink.engine.report import Report
from shaderlink.engine.stamp import Stamp
from shaderlink.files import remove_if_present
from shaderlink.job import Plan, Settings
from shaderlink.messages import format_messages, gather


def load(arguments: Namespace) -> tuple[Plan, Settings]:
    plan = load_plan(arguments.config, arguments.variant)
    return plan, resolve_settings(plan.settings, settings_in(arguments))


def _write_reports(arguments: Namespace, report: Report, engine: Engine | None) -> None:
    if arguments.report:
        reports.write(arguments.report, reports.json_report(report))
    if arguments.junit:
        reports.write(arguments.junit, reports.junit(report))
    if arguments.trace:
        reports.write(arguments.trace, reports.trace((engine and engine.spans) or []))


def build_in_full(arguments: Namespace, stamp: Stamp | None) -> int:
    engine = build = None
    if arguments.stamp:
        remove_if_present(arguments.stamp)
    try:
        plan, settings = load(arguments)
        with Engine(settings) as engine, console.progress(arguments.quiet) as listener:
            engine.spans = [] if arguments.trace else None
            project = driver.open_project(engine, plan, arguments.config, arguments.out)
            build = Build(project, keep_going=arguments.keep_going, listener=listener)
            report = driver.run(project, build, driver.shard_of(plan.units, arguments.shard))
    except (ShaderlinkError, KeyboardInterrupt) as error:
        report = build.report() if build else Report()
        report.errors = list(getattr(error, "problems", [as_error(str(error) or "interrupted")]))
        _write_reports(arguments, report, engine)
        if arguments.github:
            sys.stdout.write(reports.github_annotations(gather([("", each) for each in report.errors], ".")))
        raise
    _write_reports(arguments, report, engine)
    found = gather(
        [(each.label, each.messages) for each in (*report.shaders, *report.bundles) if each.messages], plan.root
    )
    errors, annotations = format_messages(found), reports.github_annotations(found) if arguments.github else ""
    sys.stderr.write(errors)
    sys.stdout.write(annotations + ("" if arguments.quiet else console.closing_line(report)))
    is_repeatable = driver.is_repeatable(project, report)
    if stamp and is_repeatable:
        note = errors + NOTE_SEPARATOR + annotations + ("" if arguments.quiet else console.no_op_line(report))
        stamp.save(driver.inputs_of(plan, project, build.snapshot) | project.output_evidence(), note)
    if arguments.depfile:
        outputs = [f"{arguments.out}/{path}" for each in (*report.shaders, *report.bundles) for path in each.outputs]
        inputs = driver.inputs_of(plan, project, build.snapshot)
        depfile = reports.depfile(
            [arguments.stamp] if arguments.stamp else outputs, inputs, is_always_stale=not is_repeatable
        )
        reports.write(arguments.depfile, depfile)
    if arguments.stamp and report.ok:
        reports.write(arguments.stamp, b"")
    return 0 if report.ok else FAILED


def explain(arguments: Namespace) -> int:
    plan, settings = load(arguments)
    with Engine(structs.replace(settings, remote_read_only=True, cluster=None)) as engine:
        build = Build(
            driver.open_project(engine, plan, arguments.config, arguments.out), keep_going=True, is_dry_run=True
        )
        build.run(plan.units)
        report = build.report()
    verbs = {"compiled": "build", "cached": "restore", "unchanged": "keep", "failed": "fail"}
    outcomes = [*report.shaders, *report.bundles]
    for outcome in outcomes:
        if outcome.reason != UP_TO_DATE:
            print(f"{verbs[outcome.status]:8}{outcome.label}: {outcome.reason}")
    counts = [sum(each.status == status for each in report.shaders) for status in ("compiled", "cached", "unchanged")]
    print("{} to build, {} to restore from the cache, {} up to date".format(*counts))
    if arguments.report:
        reports.write(arguments.report, reports.json_report(report))
    return 0


def verify(arguments: Namespace) -> int:
    from shaderlink.engine.verify import differences

    plan, settings = load(arguments)
    units = [unit for unit in plan.units if unit.outputs]
    if arguments.sample and arguments.sample < len(units):
        units = random.Random(arguments.seed).sample(units, arguments.sample)
    with Engine(structs.replace(settings, cache_level=1, cluster=None), use_cache=False) as engine:
        engine.require_version(settings.dxc_version)
        found = differences(driver.open_project(engine, plan, arguments.config, arguments.out), units)
    for difference in found:
        print(f"error: {difference}", file=sys.stderr)
    print(f"verified {len(units)}: {counted(len(found), 'difference')}")
    return FAILED if found else 0
