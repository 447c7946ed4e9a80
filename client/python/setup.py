"""Compiles the repository's .proto files into the package.

The package holds their descriptors instead of generated code. Generated code refuses a Protobuf
older than its compiler, whereas one wheel of descriptors serves every version.
"""

import shutil
import subprocess
import sys
from pathlib import Path

from setuptools import setup

HERE = Path(__file__).resolve().parent
PROTO = HERE / "../../proto"

if not (HERE / "PKG-INFO").exists():  # A source archive has no proto/, and is already compiled.
    # Debian's grpc_tools is too old for these files, so the system's compiler comes first.
    protoc = ["protoc"] if shutil.which("protoc") else [sys.executable, "-m", "grpc_tools.protoc"]
    flags = [
        "--experimental_allow_proto3_optional",
        "--proto_path=.",
        "--include_imports",
        f"--descriptor_set_out={HERE / 'wary/api.binpb'}",
    ]
    subprocess.run([*protoc, *flags, "wary/v1/controller_service.proto"], cwd=PROTO, check=True)

setup()
