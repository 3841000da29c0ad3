"""Rigid transforms, lens models, meshes and the rasteriser."""
