# A server, the bridge, and an oven to practise on: docker compose -f docker/bridge/compose.yaml up
name: wary-bridge

x-confined: &confined
  build: &build
    context: ../..
    dockerfile: docker/bridge/Dockerfile
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

services:
  server:
    extends: {file: ../compose.yaml, service: server}

  bridge:
    <<: *confined
    volumes:
      - ./bridge.yaml:/etc/wary/bridge.yaml:ro
      - credentials:/credentials:ro
      - logs:/logs
    tmpfs: [/tmp] # An FMU is unpacked there, and then needs /tmp:exec.
    stop_grace_period: 1m # For the ramp to a safe action.
    depends_on:
      server: {condition: service_healthy}

  plant:
    <<: *confined
    build:
      <<: *build
      target: plant
    init: true

volumes:
  data:
  credentials:
  logs:
