"""`shaderlink build`, once the stamp has not answered."""

from __future__ import annotations

import sys
from argparse import Namespace

from shaderlink import driver
from shaderlink.cli import console, reports
from shaderlink.cli.inputs import load
from shaderlink.cli.status import DONE, FAILED
from shaderlink.diagnostics import ShaderlinkError, as_error
from shaderlink.engine.build import Build
from shaderlink.engine.engine import Engine
from shaderlink.engine.report import Report, outcomes_of
from shaderlink.engine.stamp import Stamp
from shaderlink.files import remove_if_present
from shaderlink.messages import format_messages, gather, messages_of


def _write_reports(arguments: Namespace, report: Report, engine: Engine | None) -> None:
    if arguments.report:
        reports.write(arguments.report, reports.json_report(report))
    if arguments.junit:
        reports.write(arguments.junit, reports.junit(report))
    if arguments.trace:
        reports.write(arguments.trace, reports.trace((engine and engine.spans) or []))


def _write_depfile(arguments: Namespace, report: Report, inputs: dict[str, int], is_repeatable: bool) -> None:
    outputs = [f"{arguments.out}/{path}" for each in outcomes_of(report) for path in each.outputs]
    targets = [arguments.stamp] if arguments.stamp else outputs
    reports.write(arguments.depfile, reports.depfile(targets, inputs, is_always_stale=not is_repeatable))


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
    found = messages_of(report, plan.root)
    errors, annotations = format_messages(found), reports.github_annotations(found) if arguments.github else ""
    sys.stderr.write(errors)
    sys.stdout.write(annotations + ("" if arguments.quiet else console.closing_line(report)))
    is_repeatable = driver.is_repeatable(project, report)
    if stamp and is_repeatable:
        output = annotations + ("" if arguments.quiet else console.no_op_line(report))
        stamp.save(driver.inputs_of(plan, project, build.snapshot) | project.output_evidence(), errors, output)
    if arguments.depfile:
        _write_depfile(arguments, report, driver.inputs_of(plan, project, build.snapshot), is_repeatable)
    if arguments.stamp and report.ok:
        reports.write(arguments.stamp, b"")
    return DONE if report.ok else FAILED
