"""Each wire format, read in one place: for the providers, for watched traffic and for the importers."""
