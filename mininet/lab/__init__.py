"""Tanist's laboratory on Mininet. Start at `experiments.py`."""


class LabError(Exception):
    """Ends the run, with one line for the user."""

    exit_code = 1


class UsageError(LabError):
    exit_code = 2
