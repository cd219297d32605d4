"""Showing finished results."""
