"""ONNX Runtime: providers and the model manifest."""
