"""A local web app over the suite, its record and its runs. It decides nothing that the library does not."""
