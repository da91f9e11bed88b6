"""The one point that everything an agent sends passes through."""
