"""Key level 3 without preprocessing: another shader's outline shows that an edit to the opening header is harmless."""

from __future__ import annotations

from shaderlink.compilers.call import Analysis
from shaderlink.hlsl.slicer.opening import edit_between, has_same_directives
from shaderlink.keys import manifest
from shaderlink.keys.attempt import Attempt
from shaderlink.keys.openings import outline_key
from shaderlink.keys.query import Deferred, Found


def by_opening(attempt: Attempt) -> Found | Deferred | Analysis | None:
    """The first shader to need an outline is preprocessed for it. That gives its analysis if the edit matters."""
    newest, openings = attempt.newest, attempt.openings
    if not (newest and newest.baseline and (baseline := openings.baseline(newest.baseline))):
        return None
    opening, texts = baseline.opening, attempt.files.texts(baseline.opening.files)
    edited = {each.path for each in newest.lookups if each.path in texts and texts[each.path].digest != each.digest}
    if len(texts) < len(opening.files) or not has_same_directives(opening, texts, edited):
        return None
    messages = manifest.match_files(newest, attempt.call, attempt.files, opening.files, despite=edited)
    if messages is None or (old := openings.outline(baseline.outline)) is None:
        return None
    if not (key := outline_key(attempt.scope, attempt.query.traits, opening, texts)):
        return None
    with attempt.in_flight.hold(key):
        if not (openings.outline(key) or key in openings.tried):
            openings.tried.add(key)
            if (analysis := attempt.analyze((opening, old))).slice or not analysis.opening:
                return analysis
    edit = edit_between(old, new) if (new := openings.outline(key)) else None
    if edit is None or edit.may_matter_to(opening):
        return None
    # What was removed must be checked too, or it may have drawn one of the messages.
    if not all(attempt.checked.has(attempt.scope, each.file, each.witness) for each in edit.entries):
        return Deferred(None) if attempt.query.may_defer else None
    if found := attempt.found(newest, messages):
        result = attempt.replayed(newest.result, messages, found.paths)
        attempt.remember(manifest.after_edit(newest, attempt.files, result, edit.layout_files))
    return found
