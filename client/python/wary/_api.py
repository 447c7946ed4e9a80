"""The service's Protobuf messages and methods, from the descriptors that setup.py compiled."""

from importlib import resources
from typing import Any

from google.protobuf import descriptor_pb2, message_factory

# The classes are made at run time, so a type checker cannot know their fields.
Message = Any

SERVICE = "wary.v1.ControllerService"
CHUNK_BYTES = 1 << 20  # Well under gRPC's limit on a message.

_FILES = descriptor_pb2.FileDescriptorSet.FromString(
    resources.files("wary").joinpath("api.binpb").read_bytes()
).file

# By full name. They live in a pool of their own, so a program's own stubs cannot clash with them.
MESSAGES: dict[str, Message] = message_factory.GetMessages(list(_FILES))
METHODS = {
    method.name: method for file in _FILES for service in file.service for method in service.method
}
