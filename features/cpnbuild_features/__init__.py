"""The Feature Library."""
