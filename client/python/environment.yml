# What ./run lint, ./run gym and ./run bridge need beyond Debian 12.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - grpcio
  - numpy
  - protobuf
  - pip
  - setuptools
  # The examples; Gymnasium's MuJoCo environments import imageio.
  - gymnasium
  - imageio
  - mujoco-python
  - grpcurl
  # The bridge.
  - asyncua
  - fmpy-base
  - paho-mqtt
  - pymodbus
  - pyyaml
  # The checks. These two are pinned, because a new version finds new faults.
  - mypy=1.20
  - ruff=0.16
  - markdown-it-py
  - pytest
  - pytest-xdist
  - types-protobuf
  - types-pyyaml
