# The command line as an image. Build it in the root of the checkout.
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=""
RUN CGO_ENABLED=0 go build -trimpath -o /out/backfiller \
    -ldflags "-X github.com/backfiller/backfiller/internal/cli.release=$VERSION" ./cmd/backfiller
RUN install -d -m 1777 /out/tmp && install -D -m 644 -t /out/etc/ssl/certs /etc/ssl/certs/ca-certificates.crt

FROM scratch
COPY --from=build /out /
USER 65532:65532
ENTRYPOINT ["/backfiller"]
