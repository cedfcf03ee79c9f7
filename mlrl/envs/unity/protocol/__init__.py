"""Unity's protobuf messages, and their conversion to and from arrays."""
