"""Mirrors run folders into MLflow.

The `uploader` passes folders to a `worker` process, where a `mirror` updates each folder's MLflow run.
`sync` does the same for finished runs, and `ui` serves the local `store`.
"""
