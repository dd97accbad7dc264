#!/usr/bin/env bash
# Runs, as an ordinary user, the tests that could depend on privilege: those that
# start and signal processes, open sockets, or share memory. That user cannot read
# root's Go caches, so everything is built first.
set -euo pipefail
if ((EUID != 0)); then
	echo "The plain tests already ran as an ordinary user"
	exit 0
fi

tree=$(mktemp -d -p /tmp)
trap 'rm -rf "$tree"' EXIT
packages=(integration . launcher ranktest collective internal/machine launcher/internal/{procs,slurm} transport/{shm,tcp,nats})

go test -c -vet=off -ldflags=-w -o "$tree/tests/" "${packages[@]/#/./}"
CGO_ENABLED=0 go build -buildvcs=false -ldflags=-w -o "$tree/bin/" ./cmd/rankwire ./integration/scenario
mkdir "$tree/home"
chmod -R a+rX "$tree"
chown nobody "$tree/home"

as_nobody() {
	setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups --no-new-privs \
		env -i -C "$tree/home" PATH=/usr/bin:/bin HOME="$tree/home" RANKWIRE_TEST_PROGRAMS="$tree/bin" "$@"
}

# The one test left out needs Go itself.
printf '%s\0' "$tree"/tests/*.test | as_nobody xargs -0 -n 1 -P 3 sh -c '
	if log=$("$0" -test.short -test.timeout 3m -test.skip "^TestAGoPackageIsBuilt\$" 2>&1); then echo "ok ${0##*/}"
	else printf "%s\nFAIL %s\n" "$log" "${0##*/}"; exit 1; fi'
as_nobody "$tree/bin/rankwire" doctor
