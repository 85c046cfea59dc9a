"""The ``vicinal`` command: options and printing.

Every module here imports the numerical stack lazily, so that ``--help`` does not load it.
"""

from vicinal.cli.app import main

__all__ = ["main"]
