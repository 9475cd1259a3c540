"""The rest of `shaderlink build`, which runs unless `no_op.py` finds that there is nothing to do."""

from __future__ import annotations

import functools
import os
import sys
from argparse import Namespace
from collections.abc import Callable

from shaderlink.builder.driver import Driver, inputs_of, is_repeatable, stamp_fingerprints
from shaderlink.builder.folder.overlap import describe_overlap
from shaderlink.builder.messages import format_messages, gather, messages_of
from shaderlink.builder.report import Report, outcomes_of
from shaderlink.builder.selection import only, shard_of
from shaderlink.builder.stamp import Stamp
from shaderlink.cli import console, reports
from shaderlink.cli.arguments import state_name
from shaderlink.cli.depfile import depfile, refuse_unspellable
from shaderlink.cli.inputs import load
from shaderlink.cli.status import DONE, FAILED
from shaderlink.diagnostics import ShaderlinkError, UsageError, as_error, for_log, say
from shaderlink.files import absolute_path, remove_if_present, write_through
from shaderlink.service.service import Service

_FILE_OPTIONS = ("report", "junit", "trace", "depfile", "stamp")


def _refuse_files_that_are_read(arguments: Namespace, is_read: Callable[[str], bool]) -> None:
    """Refuse an option such as `--report` if it would overwrite a file that the build reads.

    The option is unset first. Otherwise the report of this very error would be written over that file.
    """
    for option in _FILE_OPTIONS:
        if (path := getattr(arguments, option)) and is_read(absolute_path(path)):
            setattr(arguments, option, None)
            raise UsageError(f"--{option}: {describe_overlap(path)}")


def _write_reports(arguments: Namespace, report: Report, service: Service | None) -> None:
    if arguments.report:
        write_through(arguments.report, reports.json_report(report))
    if arguments.junit:
        write_through(arguments.junit, reports.junit(report))
    if arguments.trace:
        spans = service.runner.spans if service else None
        write_through(arguments.trace, reports.trace(spans or []))


def _write_depfile(arguments: Namespace, report: Report, inputs: dict[str, int], next_build_is_no_op: bool) -> None:
    outputs = [f"{arguments.out}/{path}" for each in outcomes_of(report) for path in each.outputs]
    targets = [arguments.stamp] if arguments.stamp else outputs
    write_through(arguments.depfile, depfile(targets, inputs, is_always_stale=not next_build_is_no_op))


def build_in_full(arguments: Namespace, stamp: Stamp | None) -> int:
    service = driver = None
    try:
        _refuse_files_that_are_read(
            arguments, lambda path: os.path.realpath(path) == os.path.realpath(arguments.config)
        )
        if arguments.stamp and os.path.isfile(arguments.stamp) and not os.path.getsize(arguments.stamp):
            # A failed build must leave no `--stamp` file. Ours is always empty; one with content may be the user's
            # source.
            remove_if_present(arguments.stamp)
        plan, settings = load(arguments)
        units = shard_of(only(plan.units, arguments.only), arguments.shard)
        if arguments.depfile:
            outputs = (f"{arguments.out}/{path}" for unit in plan.units for path in unit.outputs.values())
            refuse_unspellable([arguments.stamp] if arguments.stamp else outputs)
        if arguments.verbose:
            from shaderlink.cli.dxc_commands import dxc_commands

            say("".join(f"{each}\n" for each in dxc_commands(units, plan.root, arguments.out)), sys.stdout)
        with Service(settings) as service, console.progress(arguments.quiet) as listener:
            service.runner.spans = [] if arguments.trace else None
            driver = Driver(service, plan, arguments.config, arguments.out, state_name=state_name(arguments))
            overlap = driver.keeper.overlap
            _refuse_files_that_are_read(arguments, overlap.is_declared)
            report = driver.build(units, keep_going=arguments.keep_going, listener=listener)
            was_read = functools.partial(overlap.is_read, snapshot=driver.last_build.snapshot)
            _refuse_files_that_are_read(arguments, was_read)
    except (ShaderlinkError, KeyboardInterrupt) as error:
        report = driver.last_build.report() if driver else Report()
        report.errors = list(getattr(error, "problems", [as_error(str(error) or "interrupted")]))
        _write_reports(arguments, report, service)
        if arguments.github:
            say(
                reports.github_annotations(gather([("", each) for each in report.errors], ".")),
                sys.stdout,
                is_trusted=True,
            )
        raise
    _write_reports(arguments, report, service)
    found = messages_of(report, plan.root)
    errors = for_log(format_messages(found))
    annotations = reports.github_annotations(found) if arguments.github else ""
    say(errors + ("" if arguments.shadermake else console.hints_for(errors)), sys.stderr, is_trusted=True)
    say(annotations + ("" if arguments.quiet else console.closing_line(report)), sys.stdout, is_trusted=True)
    project, snapshot = driver.project, driver.last_build.snapshot
    next_build_is_no_op = is_repeatable(project, report)
    if stamp and next_build_is_no_op:
        output = annotations + ("" if arguments.quiet else console.no_op_line(report))
        stamp.save(stamp_fingerprints(plan, project, snapshot), errors, output)
    if arguments.depfile:
        _write_depfile(arguments, report, inputs_of(plan, project, snapshot), next_build_is_no_op)
    if arguments.stamp and report.ok:
        write_through(arguments.stamp, b"")
    return DONE if report.ok else FAILED
