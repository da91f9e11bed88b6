"""Other tools' test cases as Truebar's. What has no twin here is kept or listed, and never run."""
