"""The verifier's measurements, and its network against PyTorch's."""

from dataclasses import replace

import numpy as np
import pytest

from posewire.frames.views import Views
from posewire.geometry.capsules import NO_CAPSULES
from posewire.geometry.rigid import retract, rigid
from posewire.objects.cues.appearance import UNKNOWN
from posewire.objects.detect.polish import STUDY, Polisher
from posewire.objects.verifier.evidence import gather
from posewire.objects.verifier.network import weigh
from test_objects import BOX, film, on_desk


@pytest.fixture(scope="module")
def pixels():
    return Views(film(lambda _: [(BOX, on_desk())], 1)[0].frame).pixels


def evidence(model, pixels, pose, hands=NO_CAPSULES):
    return gather(model("box").templates, pose, pixels, hands, UNKNOWN, STUDY, 0.0)


def test_the_check_tells_what_stands_against_a_pose(model, pixels):
    true, nearer, deeper = (evidence(model, pixels, rigid((0, 0, z)) @ on_desk()).check for z in (0, -0.04, 0.06))
    assert true.matched > 0.85 and true.hue > 0.9 and true.pattern > 0.7 and true.outline_seen > 0.9
    assert nearer.pierced > 0.8 and deeper.covered > 0.7
    assert evidence(model, pixels, rigid((1, 0, 0)) @ on_desk()).check.outside == 1
    assert evidence(model, pixels, on_desk(), np.array([[0, 0, 0.3, 0, 0.01, 0.3, 0.1]])).check.held == 1


def test_any_pose_gives_finite_odds_and_only_the_true_one_is_accepted(model, pixels):
    rng, polisher = np.random.default_rng(0), Polisher(pixels, NO_CAPSULES)
    wild = [retract(on_desk(), rng.normal(0, (size,) * 3 + (2,) * 3)) for size in np.geomspace(0.05, 5, 60)]
    for weights in polisher.verifier:
        odds = np.array([weigh(weights, evidence(model, pixels, pose)) for pose in wild])
        assert np.isfinite(odds).all() and odds[:, 1].max() < 0
    assert polisher.polish(model("box"), on_desk()).confidence > 0.99


def test_the_recipe_learns_and_its_network_is_the_one_that_runs(model, pixels, monkeypatch, tmp_path):
    torch = pytest.importorskip("torch", reason="the train extra is not installed")
    from posewire.training import object_verifier, verifier_network

    seen = [evidence(model, pixels, rigid((x, 0, 0)) @ on_desk()) for x in (0, 0.03, 0.1)]
    rows = [np.array([*each.check, *[i == 0] * 3, 1], np.float32) for i, each in enumerate(seen)]
    examples = verifier_network.Examples.of([(*each[1:], row) for each, row in zip(seen, rows)])
    network = verifier_network.VerifierNetwork()
    verifier_network.fit(network, examples, 60)
    odds = np.array([weigh(network.weights(), each) for each in seen])
    assert np.allclose(odds, network(examples, torch.arange(3)).detach(), atol=0.05)
    other = verifier_network.VerifierNetwork().weights()
    both = weigh(verifier_network.averaged([network.weights(), other]), seen[0])
    assert np.allclose(both, (odds[0] + weigh(other, seen[0])) / 2, atol=1e-3)
    assert odds[0].min() > 0 > odds[1:].max()

    monkeypatch.setattr(object_verifier, "MESHES", 6)
    monkeypatch.setattr(object_verifier, "ROUNDS", ((3, 5),))
    object_verifier.main(None, tmp_path)
    assert np.load(tmp_path / "object_verifier.npz")["screen.head_3"].shape == network.weights().head_3.shape


def test_a_turn_that_looks_the_same_is_labelled_alike_and_one_that_does_not_is_only_there(model):
    from posewire.training.pose_labels import Truth, rightness

    box, truth, turned = model("box"), Truth(on_desk(), 1.0, 1.0), on_desk(turn=0.5 + np.pi)
    bare = replace(box, templates=box.templates._replace(colored=False))
    assert rightness(box, truth, on_desk(), 1.0, 1.0) == (1, 1, 1)
    assert np.allclose(rightness(box, truth, turned, 1.0, 1.0), (0, 0, 1), atol=0.01)
    assert np.allclose(rightness(bare, truth, turned, 1.0, 1.0), (0, 1, 1), atol=0.01)
    assert rightness(box, truth, on_desk(0.1), 1.0, 1.0) == (0, 0, 0)
