"""A build's result for other programs: JSON, JUnit XML, GitHub annotations and a trace."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence

import msgspec

from shaderlink.builder.messages import Message, shaders_of
from shaderlink.builder.report import Report, outcomes_of
from shaderlink.diagnostics import for_log
from shaderlink.files import relative_path
from shaderlink.run.runner import Span

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def json_report(report: Report) -> bytes:
    return msgspec.json.format(msgspec.json.encode(report), indent=1) + b"\n"


def junit(report: Report) -> bytes:
    from xml.etree import ElementTree

    cases = [
        (each.label, each.seconds if each.status == "compiled" else 0, each.status == "failed", each.messages)
        for each in outcomes_of(report)
    ]
    if report.errors:
        cases.append(("the build", 0, True, "\n".join(report.errors)))
    totals = {
        "tests": str(len(cases)),
        "failures": str(sum(has_failed for _, _, has_failed, _ in cases)),
        "time": f"{report.seconds:.3f}",
    }
    suites = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(suites, "testsuite", totals, name="shaderlink")
    for label, seconds, has_failed, messages in cases:
        case = ElementTree.SubElement(
            suite, "testcase", classname="shaderlink", name=_NOT_XML.sub("?", label), time=f"{seconds:.3f}"
        )
        text = _NOT_XML.sub("?", messages)
        if has_failed:
            headline = next((line for line in text.splitlines() if "error" in line), "failed")
            ElementTree.SubElement(case, "failure", message=headline).text = text
        elif text:
            ElementTree.SubElement(case, "system-err").text = text
    ElementTree.indent(suites)
    return bytes(ElementTree.tostring(suites, encoding="utf-8", xml_declaration=True)) + b"\n"


def _escaped(text: str, special: str) -> str:
    return re.sub(f"[%\n{special}]", lambda match: f"%{ord(match[0]):02X}", for_log(text))


def github_annotations(messages: Iterable[Message]) -> str:
    lines = []
    for message in messages:
        if headline := message.headline:
            place = {}
            if headline["file"] and os.path.isfile(headline["file"]):
                file = relative_path(headline["file"], os.environ.get("GITHUB_WORKSPACE", "."))
                place = {"file": file, "line": headline["line"], "col": headline["column"]}
            properties = ",".join(f"{name}={_escaped(value, ':,')}" for name, value in place.items() if value)
            text = headline["text"] + message.text.partition(headline[0])[2]
            if any(message.shaders):
                text += f"\n{shaders_of(message)}"
            lines.append(f"::{headline['severity']}{' ' if properties else ''}{properties}::{_escaped(text, '')}\n")
    return "".join(lines)


def trace(spans: Sequence[Span]) -> bytes:
    """The workers' timeline in Chrome's trace event format, which Perfetto reads."""
    origin = min((span.start for span in spans), default=0)
    events: list[dict[str, object]] = [
        {"name": "thread_name", "ph": "M", "pid": 1, "tid": lane + 1, "args": {"name": f"worker {lane + 1}"}}
        for lane in sorted({span.lane for span in spans})
    ]
    for label, phase, lane, start, end in spans:
        timing = {"ts": round((start - origin) * 1e6), "dur": round((end - start) * 1e6)}
        events.append(
            {"name": f"{phase} {label}".rstrip(), "cat": phase, "ph": "X", "pid": 1, "tid": lane + 1, **timing}
        )
    return msgspec.json.encode({"traceEvents": events, "displayTimeUnit": "ms"})
