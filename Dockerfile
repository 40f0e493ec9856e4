FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
# With .git, from which Go takes the version.
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags '-s -w' -o /out/ ./cmd/...

# Not scratch, as queues run commands.
FROM debian:13-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/ /usr/local/bin/
# Any user in group 0 can write the data folder.
RUN install -d -m 0770 -o 65532 -g 0 /var/lib/weir
USER 65532:0
ENV WEIR_DATA=/var/lib/weir
VOLUME /var/lib/weir
EXPOSE 9400 7946/tcp 7946/udp
ENTRYPOINT ["weir"]
CMD ["--help"]
