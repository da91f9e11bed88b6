"""Labelling by people: the sample, a rater's work on it, and the sheet."""
