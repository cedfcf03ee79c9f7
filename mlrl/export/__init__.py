"""Exports policies as ONNX models for Unity, runs such models, and checks that Unity can load them."""
