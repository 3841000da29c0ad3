import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from posewire.geometry.mesh import Mesh, normalised
from posewire.geometry.rigid import retract, rigid
from posewire.hands.model import gestures
from posewire.hands.model.kinematics import FIRST_ANGLE, FIRST_SHAPE, UNKNOWNS, Articulation
from posewire.hands.model.openxr import openxr_joints
from posewire.hands.model.skeleton import PARENTS, SHAPE_SPREAD
from posewire.hands.model.surface import TRIANGLES, surface_vertices
from posewire.synthetic.clutter import random_rotation
from posewire.synthetic.hand_scenes import FIST, OPEN, PINCH, random_angles


def random_hand(seed, angles=None, spread=1.0):
    rng = np.random.default_rng(seed)
    pose, shape = rigid((0, 0, 0.6)) @ random_rotation(rng), rng.normal(0, SHAPE_SPREAD) * spread
    return Articulation(pose, random_angles(rng) if angles is None else angles, shape, (-1.0) ** seed)


@pytest.mark.parametrize("seed", range(6))
def test_the_jacobian_matches_finite_differences(seed):
    hand = random_hand(seed)
    for step in np.eye(UNKNOWNS) * 1e-6:
        angles, shape = hand.angles + step[FIRST_ANGLE:FIRST_SHAPE], hand.shape + step[FIRST_SHAPE:]
        moved = Articulation(retract(hand.frame_from_hand, step), angles, shape, hand.chirality)
        assert np.allclose(moved.joints - hand.joints, hand.jacobian @ step, atol=1e-11)


def test_a_left_hand_is_the_mirror_of_a_right_and_keeps_its_length():
    for hand in map(random_hand, range(10)):
        right, left = (Articulation(np.eye(4), hand.angles, hand.shape, side) for side in (1.0, -1.0))
        assert np.allclose(left.joints, right.joints * (-1, 1, 1))
        assert np.linalg.norm(hand.joints - hand.joints[PARENTS], axis=1)[9:13].sum() == pytest.approx(
            hand.length_m, abs=1e-4
        )


@pytest.mark.parametrize("seed", range(4))
def test_openxr_joints_follow_the_specification(seed):
    hand = random_hand(seed, OPEN)
    positions, rotations, radii = openxr_joints(hand)
    axes = Rotation.from_quat(rotations).as_matrix()
    assert positions.shape == (26, 3) and (radii > 0.003).all() and np.allclose(np.linalg.norm(rotations, axis=1), 1)
    assert np.allclose(positions[[1, 5, 10, 15, 20, 25]], hand.joints[[0, 4, 8, 12, 16, 20]])
    assert np.allclose(positions[0], (positions[11] + positions[12]) / 2)
    for joint in set(range(26)) - {5, 10, 15, 20, 25}:
        towards = positions[{0: 12, 1: 11}.get(joint, joint + 1)] - positions[joint]
        assert np.allclose(-axes[joint, :, 2], normalised(towards), atol=1e-6)
    back = normalised(np.cross(hand.joints[17] - hand.joints[0], hand.joints[5] - hand.joints[0])) * hand.chirality
    assert (axes[[0, 1, *range(6, 26)], :, 1] @ back > 0.8).all()


def test_the_hand_mesh_faces_outwards_and_has_a_hands_volume():
    for hand in (random_hand(seed, OPEN, 0) for seed in (0, 1)):
        mesh = Mesh(surface_vertices(hand), TRIANGLES)
        assert 2e-4 < (mesh.face_crosses() * mesh.vertices[mesh.faces[:, 0]]).sum() / 6 < 6e-4


def test_gestures_are_told_apart_and_debounced():
    strengths = [gestures.strengths(h) for h in (random_hand(0, a, 0) for a in (OPEN, PINCH, FIST))]
    assert np.allclose(strengths, [(0, 0), (1, 0), (0, 1)], atol=0.15)
    loose_fist, ring = 0.8 * FIST, OPEN.copy()
    ring[5:9] = loose_fist[5:9]
    for angles, pinch in ((loose_fist, 0), (ring, 1)):
        hand = random_hand(0, angles, 0)
        hand.joints[4] = hand.joints[8] + 0.01  # the thumb lies by the index tip
        assert gestures.strengths(hand)[0] == pinch
    switch, signal = gestures.Switch(), [0, 1, 0, 1, 1, 0.6, 0.7, 0, 0.7, 0, 0]
    assert [switch.update(value, i * 33_000_000) for i, value in enumerate(signal)] == [0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 0]
