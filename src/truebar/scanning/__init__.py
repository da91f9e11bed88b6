"""Production transcripts held to the suite's rules, and what they do that the set never does."""
