"""Importing and calling a suite's own Python. No other package of the library changes the process."""
