# From the repository's root: docker build -f docker/bridge/Dockerfile -t wary-bridge .
ARG BASE=debian:12-slim

FROM ${BASE} AS libraries
RUN apt-get update -qq \
 && apt-get install -qq --no-install-recommends ca-certificates python3-grpcio python3-numpy \
      python3-paho-mqtt python3-protobuf python3-yaml \
 && rm -rf /var/lib/apt/lists/*

FROM libraries AS build
RUN apt-get update -qq \
 && apt-get install -qq --no-install-recommends protobuf-compiler python3-setuptools python3-venv \
      python3-wheel
COPY proto /src/proto
COPY client/python /src/client/python
# Debian has all that mqtt needs. The others' libraries come from pip's index.
ARG EXTRAS=mqtt,modbus,opcua,fmi
RUN python3 -m venv --system-site-packages /opt/wary \
 && /opt/wary/bin/pip install --no-build-isolation --no-cache-dir "/src/client/python[${EXTRAS}]"

# A broker and an oven, to practise on.
FROM libraries AS plant
RUN apt-get update -qq \
 && apt-get install -qq --no-install-recommends mosquitto \
 && rm -rf /var/lib/apt/lists/* \
 && printf 'listener 1883\nallow_anonymous true\nset_tcp_nodelay true\n' >/etc/mosquitto/oven.conf
COPY docs/examples/oven_plc.py /usr/local/lib/
USER 10001:10001
CMD ["sh", "-c", "mosquitto -c /etc/mosquitto/oven.conf & exec python3 /usr/local/lib/oven_plc.py 1883 0.1"]

# The last stage is the default.
FROM libraries AS bridge
COPY --from=build /opt/wary /opt/wary
RUN install -d -o 10001 -g 10001 /logs
ENV PATH=/opt/wary/bin:/usr/local/bin:/usr/bin:/bin
USER 10001:10001
CMD ["wary-bridge", "/etc/wary/bridge.yaml"]
