"""ONNX Runtime sessions, on CUDA when it works and on the CPU otherwise."""

import ctypes
import logging
import os
import threading
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, at import

import numpy as np
import onnxruntime

from posewire.compiled import Array
from posewire.errors import InputError, PosewireError
from posewire.inference.batching import Batcher
from posewire.inference.manifest import SHIPPED_MODELS, read_model
from posewire.inference.provider import Provider

log = logging.getLogger(__name__)
onnxruntime.disable_telemetry_events()
onnxruntime.set_default_logger_severity(4)

WEIGHTS_FILE = "weights"  # what a graph calls the weights that are given beside it
_CUDA, _CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
_CUDA_OPTIONS = {"cudnn_conv_algo_search": "HEURISTIC", "use_tf32": "1"}


class Network:
    """One ONNX model with one input. Any number of threads may run it at once."""

    def __init__(
        self,
        model: bytes,
        provider: Provider = Provider.CPU,
        name: str = "the model",
        batched: bool = False,
        weights: bytes = b"",
    ) -> None:
        options = onnxruntime.SessionOptions()
        # These networks are too small to share out; cores go to feeds and to the search.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        if weights:
            options.add_external_initializers_from_files_in_memory([WEIGHTS_FILE], [weights], [len(weights)])
            options.enable_cpu_mem_arena = False  # there is a session for each object, and each would keep its peak
        if not _has_vnni():
            options.add_session_config_entry("session.x64quantprecision", "1")
        try:
            providers = [(_CUDA, _CUDA_OPTIONS), _CPU] if provider is Provider.CUDA else [_CPU]
            self._session = onnxruntime.InferenceSession(model, options, providers, enable_fallback=False)
        except Exception as error:  # ONNX Runtime's errors share no base class
            reason = str(error).strip().splitlines()[0][:200]
            raise InputError(f"ONNX Runtime cannot load {name} on {provider}: {reason}") from error
        # A failed CUDA start falls back in silence, so only the session knows.
        self.provider = Provider.CUDA if _CUDA in self._session.get_providers() else Provider.CPU
        self.input = self._session.get_inputs()[0]
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        self._batcher = Batcher(self._run_bound) if batched and not isinstance(self.input.shape[0], int) else None

    def run(self, image: Array) -> list[Array]:
        return self._batcher(image) if self._batcher else self._session.run(None, {self.input.name: image})

    def _run_bound(self, batch: Array) -> list[Array]:
        """One copy to the device, and one back for each output."""
        binding = self._session.io_binding()
        binding.bind_ortvalue_input(
            self.input.name, onnxruntime.OrtValue.ortvalue_from_numpy(batch, str(self.provider))
        )
        for output in self._session.get_outputs():
            binding.bind_output(output.name, str(self.provider))
        self._session.run_with_iobinding(binding)
        return binding.copy_outputs_to_cpu()


class Runtime:
    """The networks of one model folder, each loaded once and shared by every tracker."""

    def __init__(self, models: Path | None = None, provider: Provider | str = Provider.AUTO) -> None:
        self.folder = models or SHIPPED_MODELS
        if not any(self.folder.glob("*.onnx")):
            raise InputError(
                f"{self.folder} holds no .onnx file; point --models at a folder that does, or leave it out"
            )
        self._networks: dict[str, Network] = {}
        self._lock = threading.Lock()
        self.provider = Provider.CPU
        if provider != Provider.CPU:
            if (problem := cuda_problem()) is None:
                self.provider = Provider.CUDA
            elif provider == Provider.CUDA:
                raise PosewireError(f"CUDA was asked for, but {problem}; fix that or use --provider cpu")
        log.info("Running networks on %s with ONNX Runtime %s", self.provider.upper(), onnxruntime.__version__)

    def network(self, name: str) -> Network:
        """The model `name`.onnx; on the CPU, `name`.int8.onnx if there is one. Shipped models fill any gaps."""
        with self._lock:
            if name not in self._networks:
                folder = self.folder if any(self.folder.glob(f"{name}.*onnx")) else SHIPPED_MODELS
                quantised = self.provider is Provider.CPU and (folder / f"{name}.int8.onnx").exists()
                filename = f"{name}.int8.onnx" if quantised else f"{name}.onnx"
                self._networks[name] = Network(
                    read_model(folder, filename), self.provider, filename, self.provider is Provider.CUDA
                )
            return self._networks[name]


def cuda_problem() -> str | None:
    """Why networks cannot run on CUDA here, or None if they can."""
    if _CUDA not in onnxruntime.get_available_providers():
        return "this ONNX Runtime was built without it (onnxruntime-gpu has it)"
    try:
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return "no NVIDIA driver is installed"
    onnxruntime.preload_dlls()
    try:
        network = Network(read_model(SHIPPED_MODELS, "palm_detector.onnx"), Provider.CUDA)
        network.run(np.zeros((1, 32, 32, 3), np.float32))
    except Exception as error:  # as above; missing cuDNN only shows at the first convolution
        return f"it failed to start ({str(error).strip().splitlines()[0][:200]})"
    return None if network.provider is Provider.CUDA else "it found no usable GPU, or no CUDA and cuDNN libraries"


def _has_vnni() -> bool:
    """Without VNNI, x86's fast int8 multiply saturates."""
    features = np._core._multiarray_umath.__cpu_features__  # type: ignore[attr-defined]
    return bool(features.get("AVX512VNNI") or not features.get("SSE2"))
