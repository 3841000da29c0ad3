"""Cameras and files, each of which yields Frames."""
