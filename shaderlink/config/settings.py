"""Reads the settings, such as the cache's size. An option overrides a variable, which overrides the config."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Callable, Mapping

from msgspec import structs

from shaderlink.cache.address import is_url, lacks_scheme
from shaderlink.diagnostics import UsageError
from shaderlink.job import Settings

_LONGEST_WAIT = 30 * 24 * 3600
_BOOLEANS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


def parse_boolean(text: str) -> bool:
    if text.lower() not in _BOOLEANS:
        raise ValueError(text)
    return _BOOLEANS[text.lower()]


def parse_size(text: str) -> int:
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMGT]?)(?:I?B)?", text.upper())):
        raise ValueError(text)
    return int(float(match[1]) * 1024 ** " KMGT".index(match[2] or " "))


def _within(convert: Callable[[str], float], low: float, high: float = math.inf) -> Callable[[str], float]:
    def parse(text: str) -> float:
        if not low <= (value := convert(text)) <= high:
            raise ValueError(text)
        return value

    return parse


_SECONDS = (_within(float, 0.001, _LONGEST_WAIT), "a positive number of seconds")
# For each setting, its parser and the words for a valid value in an error message.
_PARSERS: dict[str, tuple[Callable[[str], object], str]] = {
    "cache_dir": (lambda text: os.path.expanduser(text) or None, ""),
    "cache_size": (parse_size, "a size such as 500M or 5G"),
    "cache_level": (_within(int, 1, 4), "1, 2, 3 or 4"),
    # In `cmd`, `set SHADERLINK_REMOTE=URL && build` leaves a space after the URL.
    "remote": (lambda text: text.strip() if is_url(text) else os.path.expanduser(text) or None, ""),
    "remote_read_only": (parse_boolean, "true or false"),
    "remote_timeout": _SECONDS,
    "cluster": (lambda text: text or None, ""),
    "jobs": (_within(int, 1, 1024), "a number from 1 to 1024"),
    "timeout": _SECONDS,
    "dxc_version": (str, ""),
    "print_after_all": (parse_boolean, "true or false"),
}
ENVIRONMENT = {
    f"SHADERLINK_{name.upper()}": name for name in _PARSERS if name not in ("dxc_version", "print_after_all")
}


def parse_setting(name: str, value: object, called: str) -> object:
    """`called` is the user's spelling of the setting, for messages, such as `--jobs` or `SHADERLINK_JOBS`."""
    parse, wanted = _PARSERS[name]
    if name == "remote" and lacks_scheme(str(value)):
        # The message leaves the value out, since it may hold a password.
        raise UsageError(
            f"{called} looks like a URL without its scheme; start it with https://, or with ./ if it is a folder"
        )
    if name == "cache_dir" and is_url(str(value)):
        raise UsageError(f"{called} takes a folder; give a shared cache's URL as --remote or SHADERLINK_REMOTE")
    try:
        return parse(str(value))
    except (ValueError, OverflowError):
        raise UsageError(f"{called} takes {wanted}, not '{value}'") from None


def resolve_settings(from_config: Settings, options: Mapping[str, object]) -> Settings:
    """Apply the environment variables and then `options` to the config's settings. An option of None is skipped."""
    values = {
        name: parse_setting(name, text, variable)
        for variable, name in ENVIRONMENT.items()
        if (text := os.environ.get(variable))
    }
    given = ((name, value) for name, value in options.items() if value is not None)
    values |= {name: parse_setting(name, value, f"--{name.replace('_', '-')}") for name, value in given}
    return structs.replace(from_config, **values)
