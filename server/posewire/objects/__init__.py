"""Preparing, finding, refining and verifying rigid objects."""
