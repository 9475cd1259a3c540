from shaderlink.cli import run

run()
