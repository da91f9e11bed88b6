"""Reaching each provider, through its maker's SDK or a compatible endpoint."""
