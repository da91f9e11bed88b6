"""The library's functions. Each joins the steps and returns a typed result."""
