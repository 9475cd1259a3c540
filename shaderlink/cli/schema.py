"""`shaderlink schema`."""

from __future__ import annotations

import json
from argparse import Namespace

from shaderlink.cli.status import DONE
from shaderlink.config.schema import json_schema


def schema(_: Namespace) -> int:
    print(json.dumps(json_schema(), indent=2))
    return DONE
