"""Tells a shared cache's URL from a folder, and from a URL that has lost its scheme."""

from __future__ import annotations

import re
import sys

_DRIVE = re.compile(r"[A-Za-z]:(?:[\\/]|[^@]*$)")
_HOST = re.compile(
    r"""
      .*[:@].*                      # cache:8080, user:password@cache, https:/cache
    | localhost
    | \d+(?:\.\d+){3}
    | (?:[\w-]+\.){2,}[a-z]+        # cache.example.com
    | [\w-]+\.(?:com|net|org|io|dev|app|cloud|local|lan|home|corp|internal|intranet|test|example|[a-z]{2})
    """,
    re.VERBOSE | re.IGNORECASE,
)
_SCHEME_WITHOUT_COLON = re.compile(r"(?:https?|s3|file)//", re.IGNORECASE)


def is_url(location: str) -> bool:
    return "://" in location


def lacks_scheme(location: str) -> bool:
    """Whether the location looks like a URL without its scheme, such as `cache.example.com/shaders`.

    Taken for a folder, it would share nothing, and any password in it would become part of a folder's name.
    """
    if is_url(location) or _DRIVE.match(location):
        return False
    # `//server/share` is a folder on Windows only.
    start = location.strip() if sys.platform == "win32" else location.strip().removeprefix("//")
    return bool(_HOST.fullmatch(re.split(r"[/\\]", start)[0]) or _SCHEME_WITHOUT_COLON.match(start))
