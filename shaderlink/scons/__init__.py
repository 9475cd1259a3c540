"""The SCons tool: `Environment(tools=["default", shaderlink.scons.generate])`."""

from shaderlink.scons.builders import exists, generate

__all__ = ["exists", "generate"]
