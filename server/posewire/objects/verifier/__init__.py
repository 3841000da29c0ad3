"""Deciding whether a pose is right: what the frame shows there, and a small network that weighs it."""
