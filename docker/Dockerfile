# From the repository's root: docker build -f docker/Dockerfile -t wary .
# That builds the server. --target proxy and --target database build the rest of a cluster.
ARG BASE=debian:12-slim

FROM ${BASE} AS build
WORKDIR /src
COPY run .
RUN ./run packages
COPY . .
RUN cmake -B build -G Ninja -DWARY_TESTS=OFF && ./run build && strip build/bin/*

FROM ${BASE} AS server
RUN apt-get update -qq \
 && apt-get install -qq --no-install-recommends ca-certificates libcsv3 libgrpc++1.51 \
      libprometheus-cpp-pull1.0 libpq5 libspdlog1.10 libsqlite3-0 libutf8proc2 libyaml-cpp0.7 openssl \
 && rm -rf /var/lib/apt/lists/* \
 && install -d -o 10001 -g 10001 -m 700 /data /credentials
COPY --from=build /src/build/bin/wary-server /src/build/bin/wary /usr/local/bin/
COPY docker/credentials /usr/local/bin/wary-credentials
COPY docker/start /usr/local/bin/wary-start
USER 10001:10001
VOLUME /data /credentials
EXPOSE 50051
HEALTHCHECK --interval=5s --timeout=4s \
  CMD ["wary", "health", "--server=127.0.0.1:50051", "--tls_ca=/credentials/cert.pem", "--timeout=3"]
CMD ["wary-start"]

# It keeps the server's paths, port and health check, which here asks a replica through the proxy.
FROM server AS proxy
USER root
# HAProxy looks for a key beside its certificate.
RUN apt-get update -qq \
 && apt-get install -qq --no-install-recommends haproxy \
 && rm -rf /var/lib/apt/lists/* \
 && ln -s /credentials/cert.pem /etc/haproxy/cert.pem \
 && ln -s /data/key.pem /etc/haproxy/cert.pem.key
COPY --chown=10001:10001 docker/haproxy.cfg /etc/wary/
USER 10001:10001
ENV WARY_LISTEN=:50051 WARY_CERT=/etc/haproxy/cert.pem WARY_CA=/credentials/cert.pem \
    WARY_REPLICA_NAME=localhost
# Closes the port, and lets the calls under way finish.
STOPSIGNAL SIGUSR1
CMD ["haproxy", "-W", "-db", "-f", "/etc/wary"]

FROM ${BASE} AS database
# The package's own database and key would be the same in every container.
RUN apt-get update -qq \
 && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends postgresql-15 \
 && pg_dropcluster --stop 15 main \
 && rm -rf /var/lib/apt/lists/* /etc/ssl/private/* \
 && useradd --uid 10001 --user-group wary \
 && install -d -o 10001 -g 10001 -m 700 /database /password
COPY docker/database /usr/local/bin/wary-database
USER 10001:10001
ENV PATH=/usr/lib/postgresql/15/bin:/usr/local/bin:/usr/bin:/bin PGHOST=/tmp
VOLUME /database /password
EXPOSE 5432
HEALTHCHECK --interval=5s --start-period=1m CMD ["pg_isready"]
# SIGTERM would wait for every client to leave.
STOPSIGNAL SIGINT
CMD ["wary-database"]

# The last stage is the default.
FROM server
