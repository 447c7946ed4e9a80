# A server with TLS and a token, and a simulated plant: docker compose -f docker/compose.yaml up
# --profile cluster adds PostgreSQL, three replicas and a proxy, with a plant of their own.
name: wary

x-wary: &wary
  build: &build
    context: ..
    dockerfile: docker/Dockerfile
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-simulator: &simulator
  <<: *wary
  command:
    - wary
    - simulate
    - --plant=noisy-actuator
    - --tls_ca=/credentials/cert.pem
    - --token_file=/credentials/token
  healthcheck:
    disable: true

x-cluster: &cluster
  <<: *wary
  profiles: [cluster]
  networks: [cluster]
  restart: unless-stopped

x-replica: &replica
  <<: *cluster
  command:
    - wary-start
    - --store=postgresql://wary@database/wary?sslmode=verify-ca&sslrootcert=/credentials/cert.pem
    - --drain_seconds=20
  environment:
    PGPASSFILE: /password/pgpass
  volumes:
    - cluster-key:/data:ro
    - cluster-credentials:/credentials:ro
    - cluster-password:/password:ro
  stop_grace_period: 90s
  depends_on:
    database: &healthy
      condition: service_healthy

services:
  server:
    <<: *wary
    environment:
      WARY_HOSTNAME:
    ports: ["127.0.0.1:50051:50051"]
    volumes: ["data:/data", "credentials:/credentials"]
    tmpfs: [/tmp]
    restart: unless-stopped
    stop_grace_period: 1m

  simulator:
    <<: *simulator
    environment:
      WARY_SERVER: server:50051
    volumes: ["credentials:/credentials:ro"]
    depends_on:
      server: *healthy

  cluster-credentials:
    <<: *cluster
    command: [wary-credentials, /data, /credentials]
    environment:
      WARY_HOSTNAME:
    volumes: ["cluster-key:/data", "cluster-credentials:/credentials"]
    healthcheck:
      disable: true
    restart: "no"

  database:
    <<: *cluster
    build:
      <<: *build
      target: database
    volumes:
      - cluster-database:/database
      - cluster-password:/password
      - cluster-key:/data:ro
      - cluster-credentials:/credentials:ro
    tmpfs: [/tmp]
    stop_grace_period: 1m
    depends_on:
      cluster-credentials:
        condition: service_completed_successfully

  replica-1: *replica
  replica-2: *replica
  replica-3: *replica

  proxy:
    <<: *cluster
    build:
      <<: *build
      target: proxy
    environment:
      WARY_REPLICA_1: replica-1:50051
      WARY_REPLICA_2: replica-2:50051
      WARY_REPLICA_3: replica-3:50051
    networks: [default, cluster]
    ports: ["127.0.0.1:50052:50051"]
    volumes: ["cluster-key:/data:ro", "cluster-credentials:/credentials:ro"]
    # There is no second proxy, so waiting for streams to end would only keep the port shut longer.
    stop_signal: SIGTERM
    depends_on:
      replica-1: *healthy
      replica-2: *healthy
      replica-3: *healthy

  cluster-simulator:
    <<: *simulator
    profiles: [cluster]
    environment:
      WARY_SERVER: proxy:50051
    volumes: ["cluster-credentials:/credentials:ro"]
    depends_on:
      proxy: *healthy

networks:
  cluster:
    internal: true

volumes:
  data:
  credentials:
  cluster-credentials:
  cluster-database:
  cluster-key:
  cluster-password:
