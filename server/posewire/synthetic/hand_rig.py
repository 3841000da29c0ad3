"""Skinned hand meshes, posed by the hand model's angles. Their bones are their own, not the model's."""

import base64
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from posewire.compiled import Array
from posewire.geometry.mesh import Mesh, grid_faces, join, normalised
from posewire.geometry.mesh_files import gltf_tree
from posewire.geometry.rigid import look_at, transform
from posewire.hands.model.kinematics import Articulation
from posewire.hands.model.skeleton import ANGLES, JOINTS, PARENTS, SHAPES, TIPS
from posewire.synthetic.shapes import painted

SKIN = (222, 166, 140)
TIP_INSET_M = 0.006
_COMPONENTS = {5121: "u1", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
_DIGITS = (("thumb",), ("index",), ("middle",), ("ring",), ("pinky", "little"))


@dataclass(frozen=True)
class HandRig:
    """A right hand at rest, in the hand model's frame."""

    mesh: Mesh
    joints: Array
    weights: Array  # vertices × joints
    uvs: Array | None = None  # for a picture of its skin, with v upwards

    def varied(self, rng: np.random.Generator, size: float | None = None, spread: float = 1.0) -> HandRig:
        """Another person's hand: a new size, width, thickness and length for each digit."""
        joints = self.joints.copy()
        stretch = rng.normal(1, 0.04 * spread) * np.repeat(rng.normal(1, 0.025 * spread, 5), 4)
        for joint in range(1, JOINTS):
            if parent := PARENTS[joint]:
                joints[joint] = joints[parent] + (self.joints[joint] - self.joints[parent]) * stretch[joint - 1]
        vertices = self.mesh.vertices + self.weights @ (joints - self.joints)
        welded = np.unique(self.mesh.vertices.round(5), axis=0, return_inverse=True)[1]
        normals = np.zeros_like(vertices)
        np.add.at(normals, welded, self.mesh.vertex_normals())
        vertices = vertices + normalised(normals[welded]) * rng.uniform(-0.001, 0.0015) * spread
        scale = (size or rng.uniform(0.85, 1.12)) * np.array([rng.normal(1, 0.04 * spread), 1, 1])
        return replace(self, mesh=replace(self.mesh, vertices=vertices * scale), joints=joints * scale)

    def pose(
        self,
        angles: Array,
        chirality: float = 1.0,
        skin: ArrayLike = SKIN,
        wrist_bend: ArrayLike = (0, 0),
        sleeve: ArrayLike | None = None,
    ) -> tuple[Mesh, Array]:
        """The mesh with its forearm, and the 21 true joints, in the hand's frame."""
        turns = Articulation(np.eye(4), angles, np.zeros(SHAPES), 1.0).orientations @ self._rest_frames.mT
        joints = self.joints.copy()
        for joint in range(1, JOINTS):
            parent = PARENTS[joint]
            joints[joint] = joints[parent] + turns[parent] @ (self.joints[joint] - self.joints[parent])
        shifts = joints - np.einsum("jab,jb->ja", turns, self.joints)
        blended = (self.weights @ turns.reshape(JOINTS, 9)).reshape(-1, 3, 3)
        vertices = np.einsum("vab,vb->va", blended, self.mesh.vertices) + self.weights @ shifts
        hand = painted(Mesh(vertices, self.mesh.faces), np.multiply(skin, self._skin_tint))
        whole = join([hand, self._forearm(np.asarray(wrist_bend), skin, sleeve)])
        mirror = np.diag([chirality, 1, 1, 1.0])
        return whole.moved(mirror), transform(mirror, joints)

    @cached_property
    def _skin_tint(self) -> Array:
        """Knuckles and fingertips are redder than the rest."""
        flush = np.exp(-((self.mesh.vertices[:, None] - self.joints[2:]) ** 2).sum(axis=2).min(axis=1) / 0.011**2)
        return 1 - flush[:, None] * (0.05, 0.25, 0.22)

    @cached_property
    def _rest_frames(self) -> Array:
        """Each bone's frame as the rig lies, with the model's sense of which way the nail faces."""
        flat = Articulation(np.eye(4), np.zeros(ANGLES), np.zeros(SHAPES), 1.0).orientations
        frames = flat.copy()
        for joint in range(1, JOINTS):
            start = joint - 1 if joint in TIPS else joint
            frames[joint] = look_at(self.joints[start + 1], self.joints[start], -flat[joint, :, 1])[:3, :3]
        return frames

    def _forearm(self, bend: Array, skin: ArrayLike, sleeve: ArrayLike | None) -> Mesh:
        cuff = self.mesh.vertices[np.abs(self.mesh.vertices[:, 2]) < 0.012, :2]
        centre, radii = (cuff.max(axis=0) + cuff.min(axis=0)) / 2, np.ptp(cuff, axis=0) / 2
        along = np.array([-0.008, 0.01, 0.03, 0.055, 0.06, 0.12, 0.2, 0.3, 0.45])[:, None]
        covered = (along >= 0.06) & (sleeve is not None)
        girth = radii * 0.95 + np.clip(along - 0.02, 0, 0.18) * (0.08, 0.11) + 0.007 * covered
        around = np.linspace(0, 2 * np.pi, 16, endpoint=False)
        axis = centre + np.maximum(along, 0) * np.sin(bend)
        x, y = axis[:, :1] + girth[:, :1] * np.cos(around), axis[:, 1:] + girth[:, 1:] * np.sin(around)
        vertices = np.stack([x, y, along * np.cos(bend).prod() + 0 * x], axis=-1).reshape(-1, 3)
        colors = np.where(np.repeat(covered, len(around), axis=0), skin if sleeve is None else sleeve, skin)
        return painted(Mesh(vertices, grid_faces(len(along), len(around), closed=True)), colors)


@cache
def load_rig(path: Path = Path(__file__).parent / "assets" / "hand.glb") -> HandRig:
    """A self-contained glTF of a right hand with the OpenXR or WebXR bones."""
    data = path.read_bytes()
    tree = gltf_tree(data, path.suffix)
    uri = tree["buffers"][0].get("uri")
    buffer = base64.b64decode(uri.partition(",")[2]) if uri else data[28 + int.from_bytes(data[12:16], "little") :]
    primitive, skin = tree["meshes"][0]["primitives"][0], tree["skins"][0]
    bones, shares, vertices = (_read(tree, buffer, primitive["attributes"][name]) for name in _ATTRIBUTES)
    origins = np.linalg.inv(_read(tree, buffer, skin["inverseBindMatrices"]).reshape(-1, 4, 4).mT)[:, :3, 3]
    names = [tree["nodes"][node]["name"].lower() for node in skin["joints"]]
    chosen = [next(i for i, name in enumerate(names) if "wrist" in name)]
    for digit in _DIGITS:
        chain = [i for i, name in enumerate(names) if name.startswith(digit)]
        chosen += sorted(chain, key=lambda i: np.linalg.norm(origins[i] - origins[chosen[0]]))[-4:]
    joints = origins[chosen].astype(float)
    joint_of_bone = np.array([chosen.index(bone) if bone in chosen else 0 for bone in range(len(names))])
    weights = np.zeros((len(vertices), JOINTS))
    np.add.at(weights, (np.arange(len(vertices))[:, None], joint_of_bone[bones]), shares)
    rig = standard_rig(Mesh(vertices, _read(tree, buffer, primitive["indices"]).reshape(-1, 3)), joints, weights)
    uvs = primitive["attributes"].get("TEXCOORD_0")
    return rig if uvs is None else replace(rig, uvs=_read(tree, buffer, uvs) * (1, -1) + (0, 1))


def standard_rig(mesh: Mesh, joints: Array, weights: Array) -> HandRig:
    """From a right hand in any frame, whose tip joints need only lie in the right direction."""
    vertices, joints = mesh.vertices, joints.copy()
    for tip in TIPS:  # rigs disagree on where a tip joint lies, so put it where the hand model does
        along = normalised(joints[tip] - joints[tip - 1])
        reach = ((vertices[weights[:, tip - 1 : tip + 1].sum(axis=1) > 0.5] - joints[tip - 1]) @ along).max()
        joints[tip] = joints[tip - 1] + along * (reach - TIP_INSET_M)
    back = np.cross(joints[17] - joints[0], joints[5] - joints[0])
    hand_from_file = np.linalg.inv(look_at(joints[0], 2 * joints[0] - joints[9], -back))
    return HandRig(
        mesh.moved(hand_from_file), transform(hand_from_file, joints), weights / weights.sum(axis=1, keepdims=True)
    )


_ATTRIBUTES = ("JOINTS_0", "WEIGHTS_0", "POSITION")


def _read(tree: dict[str, Any], buffer: bytes, index: int) -> Array:
    accessor = tree["accessors"][index]
    offset = tree["bufferViews"][accessor["bufferView"]].get("byteOffset", 0) + accessor.get("byteOffset", 0)
    width = _WIDTHS[accessor["type"]]
    values = np.frombuffer(buffer, _COMPONENTS[accessor["componentType"]], accessor["count"] * width, offset)
    return values.reshape(-1, width)
