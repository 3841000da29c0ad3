"""Generated from proto/posewire/v1 by proto/generate.py."""
