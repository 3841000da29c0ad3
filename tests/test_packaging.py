import importlib.util
import os
import shutil
import site
import subprocess
import sys
import zipfile

from support import ROOT, read_lines, write_bop_scene

IGNORED = shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__", "runs", "tests")


def build(source, tmp_path):
    shutil.copytree(source, tmp_path / "source", ignore=IGNORED)
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, tmp_path / "source"],
        check=True,
        capture_output=True,
    )
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    return tmp_path / "site"


def test_the_wheel_holds_everything_and_tracks_outside_the_checkout(tmp_path, shots):
    installed = build(ROOT, tmp_path)
    for source, target in (("server/posewire", "posewire"), ("clients/web", "posewire_web")):
        wanted = {
            path.relative_to(ROOT / source) for path in (ROOT / source).rglob("*.*") if "__pycache__" not in path.parts
        }
        assert not {path for path in wanted if not (installed / target / path).exists()}
    # -S keeps the editable install out of it.
    paths = {"PYTHONPATH": os.pathsep.join([str(installed), *site.getsitepackages()])}
    command = [
        sys.executable,
        "-S",
        "-m",
        "posewire",
        "track",
        write_bop_scene(tmp_path / "scene", shots[:2]),
        "--out",
        "out",
    ]
    subprocess.run(command, cwd=tmp_path, env=os.environ | paths, check=True)
    assert len(read_lines(tmp_path / "out")[1]["hands"]) == 1


def test_the_client_stands_alone(tmp_path):
    heavy = "{'cv2', 'numba', 'onnxruntime', 'posewire'}"
    script = f"import sys, posewire_client; print(posewire_client.__file__, {heavy} & set(sys.modules))"
    installed = build(ROOT / "clients/python", tmp_path)
    answer = subprocess.check_output([sys.executable, "-c", script], cwd=installed, text=True)
    assert answer.startswith(str(installed)) and answer.endswith("set()\n")


def test_generated_code_matches_the_proto_files(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "proto")

    def essence(text):
        """Without the compiler's version."""
        return text.partition("_sym_db = ")[2] or text

    files = importlib.import_module("generate").generated_files()
    assert [
        path
        for path, text in files.items()
        if not path.endswith(".pyi") and essence((ROOT / path).read_text()) != essence(text)
    ] == []
