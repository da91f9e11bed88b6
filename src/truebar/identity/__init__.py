"""Fingerprints of files and code, taken without running any of it."""
