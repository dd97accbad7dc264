#!/usr/bin/env bash
# Runs the code that plain tests on this machine do not reach: the NEON kernels,
# under emulation; the generic kernels; the poller that macOS uses; and TCP on
# addresses other than loopback.
set -euo pipefail

if ! command -v qemu-aarch64 >/dev/null || ! command -v ip >/dev/null; then
	apt-get update -qq
	apt-get install -qy --no-install-recommends qemu-user iproute2
fi

CGO_ENABLED=0 GOARCH=arm64 go test -exec qemu-aarch64 ./internal/reduce ./internal/exactsum
go test -tags purego ./internal/reduce
go test -tags portablepoll ./transport/tcp
go test -tags netns -exec 'unshare -rn' -run BeyondLoopback ./transport/tcp
