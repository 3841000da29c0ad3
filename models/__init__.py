"""The shipped ONNX files and their manifest."""
