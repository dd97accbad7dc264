#!/usr/bin/env bash
# Runs the code that this machine would not choose: the NEON kernels, under
# emulation; the generic kernels; and the poller that macOS uses.
set -euo pipefail

if ! command -v qemu-aarch64 >/dev/null; then
	apt-get update -qq
	apt-get install -qy --no-install-recommends qemu-user
fi

CGO_ENABLED=0 GOARCH=arm64 go test -exec qemu-aarch64 ./internal/reduce ./internal/exactsum
go test -tags purego ./internal/reduce
go test -tags portablepoll ./transport/tcp
