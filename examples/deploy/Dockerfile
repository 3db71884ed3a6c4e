# From the repository's root: docker build -f examples/deploy/Dockerfile -t maskgate .
FROM rust:1.100-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --release --bin maskgate && strip target/release/maskgate

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o 10001 -g 10001 -m 700 /etc/maskgate /var/lib/maskgate
COPY --from=build /source/target/release/maskgate /usr/local/bin/
COPY LICENSE NOTICE /usr/share/doc/maskgate/
ENV MASKGATE_CONFIG=/etc/maskgate/maskgate.toml MASKGATE_STATE=/var/lib/maskgate/state MASKGATE_LOG_FORMAT=json
USER 10001:10001
VOLUME /var/lib/maskgate
EXPOSE 8780 8781
ENTRYPOINT ["maskgate"]
CMD ["serve"]
