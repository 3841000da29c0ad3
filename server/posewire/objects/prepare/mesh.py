"""From a mesh to an ObjectModel."""

import numpy as np

from posewire.errors import InputError
from posewire.geometry.mesh import Mesh
from posewire.geometry.rigid import rigid, sphere_directions
from posewire.objects.detect.point_pairs import build_pair_table
from posewire.objects.model import ObjectModel
from posewire.objects.prepare.profiles import view_profiles
from posewire.objects.prepare.proximity import build_proximity
from posewire.objects.prepare.sampling import drawable, sample_mesh
from posewire.objects.prepare.symmetry import find_symmetries
from posewire.objects.prepare.templates import Surface, depth_views, render_templates

MAX_RENDERED_FACES = 24_000
CARVING_VIEWS = 40
MIN_VISIBLE_SAMPLES = 50
BOTH_SIDES = 0.3  # of a sample's sightings, from its less seen side


def prepare_object(name: str, mesh: Mesh) -> ObjectModel:
    centre, size, diameter = mesh.middle(), np.ptp(mesh.used_vertices(), axis=0), mesh.diameter()
    mesh = mesh.moved(rigid(-centre))
    surface, patches, colored = sample_mesh(mesh, diameter)
    bare = mesh.simplified(diameter / 80) if len(mesh.faces) > MAX_RENDERED_FACES else mesh
    templates, sides = render_templates(bare, diameter, colored, surface, patches)
    surface.normals[sides[:, 1] > sides[:, 0]] *= -1
    seen = sides.sum(axis=1) > 0
    if seen.sum() < MIN_VISIBLE_SAMPLES:
        raise InputError("data has almost no surface that can be seen from outside; remove stray or inner parts")
    outer = Surface(*(values[seen] for values in surface))
    sheet = (sides.min(axis=1) > BOTH_SIDES * sides.sum(axis=1))[seen]
    two_sided = Surface(*(np.concatenate([values, sign * values[sheet]]) for values, sign in zip(outer, (1, -1, 1))))
    proximity = build_proximity(
        outer.points, outer.normals, depth_views(bare, diameter, sphere_directions(CARVING_VIEWS))
    )
    lookalikes, symmetries, spin = find_symmetries(proximity, outer.colors, diameter)
    templates = templates._replace(spin=spin)
    pairs = build_pair_table(two_sided, diameter)
    return ObjectModel(
        name,
        centre,
        size,
        len(mesh.faces),
        templates,
        pairs,
        view_profiles(templates),
        proximity,
        lookalikes,
        symmetries,
        drawable(mesh, diameter, colored),
    )
