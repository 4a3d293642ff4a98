#!/usr/bin/env python3
"""Runs Chartsift's own commands, and Django's for any other name."""

import os
import sys

from django.core.management import execute_from_command_line

from chartsift.cli import COMMANDS, main

if __name__ == "__main__":
    if sys.argv[1:2] and sys.argv[1] in COMMANDS:
        main()
    else:
        os.environ.setdefault("DJANGO_SETTINGS_MODULE", "chartsift.settings")
        execute_from_command_line()
