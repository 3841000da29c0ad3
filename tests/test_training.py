import importlib

import pytest

torch = pytest.importorskip("torch", reason="the train extra is not installed")


@pytest.mark.parametrize("name", ["object_proposals", "depth_hand_detector", "depth_hand_joints"])
def test_an_interrupted_run_resumes_to_the_same_weights_and_exports(name, tmp_path, monkeypatch):
    trainer = importlib.import_module("posewire.training.trainer")
    monkeypatch.setattr(trainer, "SHARD_SAMPLES", 8)
    monkeypatch.setattr(trainer, "CHECKPOINT_STEPS", 2)
    task = getattr(importlib.import_module(f"posewire.training.{name}"), name.title().replace("_", ""))()
    task.samples, task.steps, task.batch = 8, 4, 4
    whole, loss, calls = trainer.train(task, tmp_path / "whole"), task.loss, iter(range(3))
    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        patch.setattr(task, "loss", lambda *arguments: loss(*arguments) + 0 * next(calls))
        trainer.train(task, tmp_path / "parts")
    resumed = trainer.train(task, tmp_path / "parts")
    assert all(torch.allclose(a, b, atol=1e-4) for a, b in zip(whole.parameters(), resumed.parameters()))
    trainer.export(task, resumed, tmp_path / "out.onnx")
    assert (tmp_path / "out.onnx").stat().st_size > 100_000
