"""The trainer's side of the link to Unity: the gRPC server, player processes and their connections."""
