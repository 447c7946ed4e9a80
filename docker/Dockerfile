# From the repository's root: docker build -f docker/Dockerfile -t wary .
ARG BASE=debian:12-slim

FROM ${BASE} AS build
WORKDIR /src
COPY run .
RUN ./run packages
COPY . .
RUN cmake -B build -G Ninja -DWARY_TESTS=OFF && ./run build && strip build/bin/*

FROM ${BASE}
RUN apt-get update -qq \
 && apt-get install -qq --no-install-recommends ca-certificates libcsv3 libgrpc++1.51 \
      libprometheus-cpp-pull1.0 libpq5 libspdlog1.10 libsqlite3-0 libutf8proc2 libyaml-cpp0.7 openssl \
 && rm -rf /var/lib/apt/lists/* \
 && install -d -o 10001 -g 10001 -m 700 /data /credentials
COPY --from=build /src/build/bin/wary-server /src/build/bin/wary /usr/local/bin/
COPY docker/start /usr/local/bin/wary-start
USER 10001:10001
VOLUME /data /credentials
EXPOSE 50051
HEALTHCHECK --interval=5s --timeout=4s \
  CMD ["wary", "health", "--server=127.0.0.1:50051", "--tls_ca=/credentials/cert.pem", "--timeout=3"]
CMD ["wary-start"]
