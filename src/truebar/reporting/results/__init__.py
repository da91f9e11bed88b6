"""What the library's functions return, each with its JSON and its text."""
