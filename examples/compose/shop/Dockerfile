FROM docker.io/library/golang:1.26 AS build
COPY main.go .
RUN CGO_ENABLED=0 go build -o /shop main.go

FROM scratch
ARG RELEASE
ENV RELEASE=$RELEASE
COPY --from=build /shop /shop
ENTRYPOINT ["/shop"]
