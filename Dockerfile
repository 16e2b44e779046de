# Not run by the project's tests, which have no Docker engine. See docs/deployment.md.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --features full --path . --root /usr/local

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates libssl3 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 orthant \
    && install --directory --owner orthant /data
COPY --from=build /usr/local/bin/orthant /usr/local/bin/
USER orthant
ENV ORTHANT_DATA=/data/orthant
VOLUME /data
EXPOSE 5433 7070 7080
ENTRYPOINT ["orthant"]
CMD ["serve", "--listen", "0.0.0.0:5433", "--http", "0.0.0.0:7070"]
