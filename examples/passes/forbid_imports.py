"""An example pass: fails a library that calls a function which it does not define."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

from shaderlink.ir import Module, imports, written_name
from shaderlink.passes import PassError


@dataclass(frozen=True)
class ForbidImports:
    allow: tuple[str, ...] = ()

    def run(self, module: Module) -> None:
        for function in imports(module):
            name = written_name(function.name) or function.name
            if not any(fnmatchcase(name, glob) for glob in self.allow):
                raise PassError(f"'{name}' is imported, and is not under 'allow'")
