"""The opening of an SConstruct."""

ENV = 'import shaderlink\nenv = Environment(tools=["textfile", shaderlink.scons.generate])\n'
