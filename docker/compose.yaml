# A server with TLS and a token, and a simulated plant: docker compose -f docker/compose.yaml up
name: wary

x-wary: &wary
  build:
    context: ..
    dockerfile: docker/Dockerfile
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  server:
    <<: *wary
    ports: ["127.0.0.1:50051:50051"]
    volumes: ["data:/data", "credentials:/credentials"]
    tmpfs: [/tmp]
    restart: unless-stopped
    stop_grace_period: 1m

  simulator:
    <<: *wary
    command:
      - wary
      - simulate
      - --plant=noisy-actuator
      - --server=server:50051
      - --tls_ca=/credentials/cert.pem
      - --token_file=/credentials/token
    volumes: ["credentials:/credentials:ro"]
    healthcheck:
      disable: true
    depends_on:
      server:
        condition: service_healthy

volumes:
  data:
  credentials:
