"""What the command's help says."""

import functools
import re

from tools import KYMO, run


@functools.cache
def help_of(*command):
    return run(KYMO, *command, "--help").stdout.decode()


def options_of(command):
    return re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", help_of(command), re.M)


COMMANDS = re.findall(r"^  (\S+) ", help_of().split("Commands:")[1], re.M)
