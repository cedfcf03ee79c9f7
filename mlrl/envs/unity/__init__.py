"""Both ends of the gRPC link that Unity's ML-Agents package speaks."""
