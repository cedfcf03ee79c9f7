"""ONNX files as Unity loads them: writing, running and checking."""
