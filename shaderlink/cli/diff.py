"""`shaderlink diff`."""

from __future__ import annotations

import os
import sys
import tempfile
from argparse import Namespace

from msgspec import structs

from shaderlink.builder.messages import format_messages, gather
from shaderlink.cli.inputs import added_by, load
from shaderlink.cli.status import DONE, FAILED
from shaderlink.diagnostics import BuildError, ConfigError, say
from shaderlink.diff import printing
from shaderlink.diff.compare import Comparer
from shaderlink.diff.git import Commit, GitError, top_of
from shaderlink.diff.revision import Revision
from shaderlink.job import Job, Plan
from shaderlink.service.service import Service

# Above this level the cache may give a result that is only equivalent, so bytes could differ where DXC's own do not.
_HIGHEST_EXACT_LEVEL = 3


def _repository_for(plan: Plan) -> str:
    """The repository that has the config. A generated config may lie outside, so else that of its first source."""
    try:
        return top_of(plan.root)
    except GitError:
        if not (source := next((each.source for each in plan.units if isinstance(each, Job)), None)):
            raise
        return top_of(os.path.dirname(os.path.join(plan.root, source)))


def diff(arguments: Namespace) -> int:
    plan, settings = load(arguments)
    commit, name = Commit(_repository_for(plan), arguments.revision), arguments.revision
    settings = structs.replace(settings, cache_level=min(settings.cache_level, _HIGHEST_EXACT_LEVEL))
    with (
        tempfile.TemporaryDirectory(prefix="shaderlink-", ignore_cleanup_errors=True) as scratch,
        Service(settings) as service,
    ):
        service.require_version(settings.dxc_version)
        for warning in plan.warnings:
            service.warn(warning)
        revision = Revision(commit, scratch)
        top_of_copies = os.path.join(revision.mirror(commit.top), "")
        try:
            comparer = Comparer(service, plan, arguments.config, revision, name)
            comparison = comparer.compare(arguments.variant, added_by(arguments))
        except ConfigError as error:
            problems = str(error).replace(top_of_copies, f"{name}:")
            raise BuildError(f"{problems}\nerror: the config cannot be used at {name}") from None
    errors = format_messages(gather(comparison.errors, plan.root)).replace(top_of_copies, f"{name}:")
    say("".join(f"shaderlink: note: {each}\n" for each in comparison.notes) + errors, sys.stderr)
    if arguments.json:
        say(printing.as_json(comparison), sys.stdout, is_trusted=True)
    else:
        say(
            printing.as_markdown(comparison, name, errors) if arguments.markdown else printing.as_text(comparison),
            sys.stdout,
        )
    return FAILED if comparison.errors else DONE
