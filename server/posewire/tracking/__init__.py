"""Tracker.update(frame) -> Poses."""
