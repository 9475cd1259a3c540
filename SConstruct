"""Builds the example: `scons`, or `scons variant=debug`."""

import importlib.util

import shaderlink

env = Environment(tools=["default", "hlsl"])
Default(env.Shaders("build/shaders", "configs/game.yaml", variant=ARGUMENTS.get("variant", "release")))

if importlib.util.find_spec("slangpy"):
    Default(env.Shaders("build/slang", "configs/slang.yaml"))

if env.WhereIs(env.subst("$CXX")):
    objects = env.Object("build/find_shader", "examples/find_shader.cpp", CPPPATH=[shaderlink.include_dir()])
    Default(env.Program("build/find_shader", objects))
    objects = env.Object("build/fill_frame", "examples/fill_frame.cpp", CPPPATH=["build/shaders"])
    Default(env.Program("build/fill_frame", objects))
