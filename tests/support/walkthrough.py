"""Follows docs/tutorial.md word for word: it writes each file, makes each edit, and compares what each command prints."""

import re
import subprocess

from support.tree import REPOSITORY

BLOCK = re.compile(r"```(\w+)\n(.*?)```", re.DOTALL)


def comparable(printed):
    """Times vary, and so do the order of the jobs and the shader that does a check."""
    printed = re.sub(r"\d+\.\d+ s|\[\d+/", "", printed)
    return sorted(re.sub(r"compiled \w+(?=:.*to check)", "", printed).splitlines())


def follow(tree, environment):
    """Gives the number of commands that it ran."""
    commands = 0
    for language, text in BLOCK.findall((REPOSITORY / "docs/tutorial.md").read_text()):
        first, *lines = text.splitlines(keepends=True)
        if language == "diff":
            old, new = ("".join(each[1:] for each in lines if each[0] != other) for other in "+-")
            tree.edit(first.split()[1], old, new)
        elif language == "console":
            for command, expected in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
                done = subprocess.run(
                    command, shell=True, cwd=tree.root, env=environment, capture_output=True, text=True
                )
                printed, commands = done.stdout + done.stderr, commands + 1
                assert done.returncode == ("failed" in expected), printed
                assert expected == "...\n" or comparable(printed) == comparable(expected), printed
        elif language != "text":
            tree.write({first.split()[1]: text})
    return commands
