"""Runs far too short to learn anything, which check the machinery."""

import importlib
import math
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from posewire.geometry.rigid import rigid
from posewire.inference.runtime import Runtime
from posewire.objects.cache import load_mesh
from posewire.objects.detect.coordinates import GRAPH, OUTPUTS, PARTS
from posewire.objects.prepare.symmetry import Symmetries
from posewire.synthetic.hand_scenes import VGA
from posewire.wire.frames import write_frame
from support import cli_error, eventually, run_cli

torch = pytest.importorskip("torch", reason="the train extra is not installed")
trainer, recipes, albums = (
    importlib.import_module(f"posewire.training.{name}") for name in ("trainer", "__main__", "album")
)


@pytest.fixture(scope="module")
def album(shots, tmp_path_factory):
    folder = tmp_path_factory.mktemp("album")
    for shot in shots[::10]:
        cv2.imwrite(folder / f"{shot.frame.sequence}.PNG", shot.frame.color.pixels[..., ::-1])
    albums.main(folder, folder / "album.npz", hands=1)
    return folder / "album.npz"


def test_an_album_holds_upright_hands_and_their_places_in_the_scenes(album, shots):
    read, palm = albums.Album.read(album), VGA.project(shots[0].joints[0][9])
    assert len(read.portraits) == len(read.scenes) == 3 and read.complete.all()
    assert (read.points[:, 9, 1] < read.points[:, 0, 1] - 0.3).all()
    x, y, side, _ = read.crops[0, 0] * VGA.width / albums.SCENE_PX
    assert math.dist((x, y), palm) < side / 4


@pytest.mark.parametrize("name", sorted({*recipes.NAMES} - {"coordinate_base"}))
def test_an_interrupted_run_resumes_to_the_same_weights_and_exports(name, album, tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "SHARD_SAMPLES", 8)
    monkeypatch.setattr(trainer, "CHECKPOINT_STEPS", 2)
    monkeypatch.setattr(trainer, "cores", lambda: 2 if name == "depth_hand_detector" else 1)  # workers start slowly
    task = recipes.task_named(name, [], [], [album])
    monkeypatch.setattr("posewire.training.mobile_net.MobileUNet.start_from_imagenet", lambda _: None)
    task.samples, task.pairs, task.steps, task.batch = 16, 32, 4, 4
    whole, loss, calls = trainer.train(task, tmp_path / "whole"), task.loss, iter(range(3))
    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        patch.setattr(trainer, "cores", lambda: 1)
        patch.setattr(task, "loss", lambda *arguments: loss(*arguments) + 0 * next(calls))
        trainer.train(task, tmp_path / "parts")
    resumed = trainer.train(task, tmp_path / "parts")
    assert all(torch.allclose(a, b, atol=1e-4) for a, b in zip(whole.parameters(), resumed.parameters()))
    recipes.write_files(name, task, resumed, tmp_path)
    assert Runtime(tmp_path, "cpu").network(name).input.name == "image"
    assert (tmp_path / f"{name}.int8.onnx").exists() == task.quantised


def test_the_base_recipe_writes_weights_that_training_starts_from(tmp_path, monkeypatch, model):
    base, one = (importlib.import_module(f"posewire.training.{name}") for name in ("coordinate_base", "one_object"))
    monkeypatch.setattr(base, "SUBJECTS", 3)
    network = base.CoordinateNetwork(3).eval()
    for parameter in network.parameters():  # as after training: the exporter merges weights that are equal
        torch.nn.init.normal_(parameter, std=0.1)
    recipes.write_files("coordinate_base", base.CoordinateBase(), network, tmp_path)
    monkeypatch.setattr(one, "SHIPPED_MODELS", tmp_path)
    started = one.OneObject(model("bracket"), 1).network()
    assert torch.allclose(started.body.up[0][0].weight, network.body.up[0][0].weight, atol=1e-3)
    assert (tmp_path / GRAPH).stat().st_size < 100_000


def test_the_loss_takes_a_symmetric_turn_as_right_and_no_other(model):
    one = importlib.import_module("posewire.training.one_object")
    task = one.OneObject(model("bracket"), 1)
    parts, half_turn = torch.from_numpy(task.subjects[0].parts), rigid(rotation_vector=(0, 0, np.pi))
    turned = parts @ torch.from_numpy(half_turn[:3, :3]).float().T
    cells = torch.cat([turned * 160 + 128, torch.ones(PARTS, 1)], dim=1)[None]
    output = torch.cat([8 * torch.eye(PARTS), torch.zeros(PARTS, OUTPUTS - PARTS)], dim=1)[None]
    targets = cells, torch.zeros(1, PARTS, 2), torch.tensor([[0, task.subjects[0].spacing]]), parts[None]
    symmetric = one.OneObject(replace(model("bracket"), symmetries=Symmetries(half_turn[None])), 1)
    assert symmetric.loss(output, *targets) < task.loss(output, *targets) - 3


def test_a_running_server_takes_up_a_training(meshes, start_server, shots, tmp_path):
    mesh = tmp_path / "tin.ply"
    mesh.write_bytes((meshes / "can.ply").read_bytes().replace(b"ply\n", b"ply\ncomment unlike the other tests'\n", 1))
    server, frame = start_server("--objects", mesh, "--units", "m"), write_frame(shots[0].frame.without(depth=True))
    with server.client() as client:
        assert "posewire objects train" in client.publish("before", every_frame=True).track(frame).message.notices[0]
        first = run_cli("objects", "train", mesh, "--units", "m", "--steps", 2)
        assert "step 2 of 2" in first.stderr and load_mesh(mesh, "m").found_in_color
        eventually(lambda: client.list_objects()[0].found_in_color)
        assert not client.publish("after", every_frame=True).track(frame).message.notices
    again = run_cli("objects", "train", mesh, "--units", "m")
    assert "step" not in again.stderr and again.stdout == first.stdout
    Path(first.stdout.split("\t")[1].strip()).write_bytes(b"cut short")
    assert "--force" in cli_error("objects", "train", mesh, "--units", "m")
