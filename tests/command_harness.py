"""The commands and their options, as --help gives them."""

import functools
import re

from harness import vramscope

COMMANDS = re.findall(r"^  ([a-z]+)  ", vramscope("--help").stdout, re.M)


@functools.cache
def help_of(command):
    result = vramscope(command, "--help")
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def options_of(command):
    """Each as ("-o", "--output", "FILE"). The first and the last may be empty."""
    return re.findall(r"^  (?:(-\w), |    )(--[a-z-]+)(?: (\S+))?  ", help_of(command), re.M)
