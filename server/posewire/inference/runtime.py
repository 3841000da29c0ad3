"""ONNX Runtime sessions, on CUDA when it works and on the CPU otherwise."""

import logging
import os
import threading
from functools import partial
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, at import

import numpy as np
import onnxruntime

from posewire.compiled import Array
from posewire.errors import InputError, PosewireError
from posewire.inference.batching import Batcher
from posewire.inference.cuda import EXECUTION_PROVIDER, load_cuda
from posewire.inference.manifest import SHIPPED_MODELS, read_model
from posewire.inference.provider import Provider
from posewire.inference.shapes import SessionPerShape

log = logging.getLogger(__name__)
onnxruntime.disable_telemetry_events()
onnxruntime.set_default_logger_severity(4)

WEIGHTS_FILE = "weights"  # what a graph calls the weights that are given beside it
_CUDA, _CPU = EXECUTION_PROVIDER, "CPUExecutionProvider"
_CUDA_OPTIONS = {"cudnn_conv_algo_search": "HEURISTIC", "use_tf32": "1"}
_CUDA_NEEDS = "it needs Posewire's cuda extra and a card of compute capability 7.5 or later"


class Network:
    """One ONNX model with one input. Any number of threads may run it at once."""

    def __init__(
        self,
        model: bytes,
        provider: Provider = Provider.CPU,
        name: str = "the model",
        batched: bool = False,
        weights: bytes = b"",
        seven_bits: bool = False,  # whether any int8 weights are known to leave a bit spare
    ) -> None:
        start = partial(_start_session, model, name, weights, seven_bits)
        self._session = start(provider)
        self.provider = _provider_of(self._session)
        self.input = self._session.get_inputs()[0]
        # Asking ONNX Runtime for a name costs more than the rest of `run`.
        self._input_name, self._output_names = self.input.name, [output.name for output in self._session.get_outputs()]
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        self._sessions = SessionPerShape(self._session, start) if self.provider is Provider.CUDA else None
        self._batcher = Batcher(self._run_bound) if batched and not isinstance(self.input.shape[0], int) else None

    def run(self, image: Array) -> list[Array]:
        if self._batcher:
            return self._batcher(image)
        return self._session_for(image).run(self._output_names, {self._input_name: image})

    def _session_for(self, image: Array) -> Any:
        return self._sessions[image.shape] if self._sessions else self._session

    def _run_bound(self, batch: Array) -> list[Array]:
        """One copy to the device, and one back for each output."""
        session = self._session_for(batch)
        binding, device = session.io_binding(), str(_provider_of(session))
        binding.bind_ortvalue_input(self._input_name, onnxruntime.OrtValue.ortvalue_from_numpy(batch, device))
        for name in self._output_names:
            binding.bind_output(name, device)
        session.run_with_iobinding(binding)
        return binding.copy_outputs_to_cpu()


def _start_session(model: bytes, name: str, weights: bytes, seven_bits: bool, provider: Provider) -> Any:
    options = onnxruntime.SessionOptions()
    # These networks are too small to share out; cores go to feeds and to the search.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    if weights:
        options.enable_cpu_mem_arena = False  # there is a session for each object, and each would keep its peak
        options.add_external_initializers_from_files_in_memory([WEIGHTS_FILE], [weights], [len(weights)])
    if not (seven_bits or _has_vnni()):
        options.add_session_config_entry("session.x64quantprecision", "1")
    providers = [(_CUDA, _CUDA_OPTIONS), _CPU] if provider is Provider.CUDA else [_CPU]
    try:
        return onnxruntime.InferenceSession(model, options, providers, enable_fallback=False)
    except Exception as error:  # ONNX Runtime's errors share no base class
        reason = str(error).strip().splitlines()[0][:200]
        raise InputError(f"ONNX Runtime cannot load {name} on {provider}: {reason}") from error


def _provider_of(session: Any) -> Provider:
    """A failed CUDA start falls back in silence, so only the session knows."""
    return Provider.CUDA if _CUDA in session.get_providers() else Provider.CPU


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
                model, batched = read_model(folder, filename), self.provider is Provider.CUDA
                self._networks[name] = Network(
                    model, self.provider, filename, batched, seven_bits=folder == SHIPPED_MODELS
                )
            return self._networks[name]


def cuda_problem() -> str | None:
    """Why networks cannot run on CUDA here, or None if they can."""
    if missing := load_cuda(onnxruntime):
        return missing
    try:
        network = Network(read_model(SHIPPED_MODELS, "palm_detector.onnx"), Provider.CUDA)
        network.run(np.zeros((1, 32, 32, 3), np.float32))
    except Exception as error:  # as above; missing cuDNN only shows at the first convolution
        return f"it failed to start ({str(error).strip().splitlines()[0][:200]}); {_CUDA_NEEDS}"
    return None if network.provider is Provider.CUDA else f"it found no usable GPU or libraries; {_CUDA_NEEDS}"


def _has_vnni() -> bool:
    """Without VNNI, x86's fast int8 multiply saturates on weights of 8 bits."""
    features = np._core._multiarray_umath.__cpu_features__  # type: ignore[attr-defined]
    return bool(features.get("AVX512VNNI") or not features.get("SSE2"))
