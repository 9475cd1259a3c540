"""Lets an SConstruct say `tools=["hlsl"]`. A file named shaderlink.py here would shadow the package."""

from shaderlink.scons import exists, generate

__all__ = ["exists", "generate"]
