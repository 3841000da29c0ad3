"""Feeds, gRPC, metrics and HTTP."""
