"""The Python API."""

from __future__ import annotations

import logging
import os
from collections.abc import Sequence

from shaderlink.builder.driver import Driver
from shaderlink.builder.report import Report
from shaderlink.builder.selection import shard_of
from shaderlink.config.planner import load_plan
from shaderlink.config.settings import resolve_settings
from shaderlink.service.service import Service

_Path = str | os.PathLike[str]


def build(
    config: _Path = "shaderlink.yaml",
    *,
    out: _Path = "build/shaders",
    variant: str | Sequence[str] | None = None,
    cache_dir: _Path | None = None,
    cache_level: int | None = None,
    remote: str | None = None,
    jobs: int | None = None,
    keep_going: bool = False,
    shard: tuple[int, int] | None = None,
) -> Report:
    """Do what `shaderlink build` does, without printing.

    A shader that fails is in the report, whose `ok` is then false. A wrong config or call raises UsageError.
    """
    plan = load_plan(os.fspath(config), variant)
    options = {"cache_dir": cache_dir and os.fspath(cache_dir), "remote": remote, "jobs": jobs}
    settings = resolve_settings(plan.settings, options | {"cache_level": cache_level})
    with Service(settings, lambda _: None, note=logging.getLogger("shaderlink").warning) as service:
        driver = Driver(service, plan, os.fspath(config), os.fspath(out))
        return driver.build(shard_of(plan.units, shard), keep_going=keep_going)
