#!/usr/bin/env bash
# Installs a tagged copy of this tree from a git URL and from a release archive,
# and runs the README's job and an MPI program with each, outside the checkout.
set -euo pipefail

module=github.com/rankwire/rankwire version=v0.0.1-check
platform=$(go env GOOS)/$(go env GOARCH) modules=$(go env GOMODCACHE)
# The path is the same on every run, so that the build cache knows its packages.
scratch=${XDG_CACHE_HOME:-$HOME/.cache}/rankwire-ci/install

# The tag names other code each time, so the module cache must not remember it.
forget() {
	local copy=$modules/$module@$version clone
	[[ ! -d $copy ]] || chmod -R u+w "$copy"
	rm -rf "$scratch" "$copy" "$modules/cache/download/$module/@v/"{list,$version.*}
	for clone in "$modules"/cache/vcs/*.info; do
		if grep -qs "https://$module\$" "$clone"; then rm -rf "${clone%.info}" "$clone"; fi
	done
}
forget
trap forget EXIT

mkdir -p "$scratch/source" "$scratch/elsewhere"
git ls-files -z --cached --others --exclude-standard | tar -c --null --ignore-failed-read -T - | tar -x -C "$scratch/source"
cd "$scratch/source"
git init -q -b main
git add -A
git -c user.name=check -c user.email=check@example.com -c commit.gpgsign=false commit -qm "Check the installation"
git tag $version
cd "$scratch/elsewhere"

# check DIR CIRCUIT tries the programs in DIR, with nothing else on the path.
check() (
	PATH=$1
	said=$(rankwire version)
	value=$(rankwire run -n 2 pauli --circuit "$2" --observable Z62 --min-abs-coeff 1e-3)
	echo "$said"$'\n'"$value"
	[[ $said == "rankwire $version,"*" $platform" && $value == *" 0.396595081693"* ]] || { echo "wrong version or value"; exit 1; }
	[[ $(rankwire completion bash) == *"complete "*rankwire* ]] || { echo "no completion script"; exit 1; }
)

# check_mpi DIR PATH compiles an MPI program against the library of the rankwire in DIR, and runs it.
check_mpi() (
	[[ $platform == linux/* ]] || exit 0
	# The cache is new, so that the library is built. Go's own stays.
	GOCACHE=$(go env GOCACHE)
	export GOCACHE XDG_CACHE_HOME=$scratch/cache GODEBUG=goindex=0
	read -ra flags < <(PATH=$2 "$1/rankwire" mpi flags)
	cc -o hello "$scratch/source/mpi/testdata/launch/hello.c" "${flags[@]}"
	said=$(PATH=/nonexistent "$1/rankwire" run -n 2 ./hello | sort | paste -s)
	[[ $said == $'0 of 2\t1 of 2' ]] || { echo "the MPI program said: $said"; exit 1; }
)

echo "From a git URL"
# Go's index of a module would also remember the last run's files.
GOBIN=$PWD/installed GODEBUG=goindex=0 GOPRIVATE=$module GIT_ALLOW_PROTOCOL=file \
	GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="url.file://$scratch/source.insteadOf" GIT_CONFIG_VALUE_0=https://$module \
	go install -ldflags=-w $module/cmd/rankwire@$version $module/examples/pauli@$version
check "$PWD/installed" "$modules/$module@$version/examples/pauli/circuits/kicked_ising_20.qasm"
check_mpi "$PWD/installed" "$PATH"

echo "From an archive"
"$scratch/source/scripts/release" --out . --keep-paths "$platform"
sha256sum -c SHA256SUMS
name=rankwire-$version-${platform/\//-}
tar -xzf "$name.tar.gz"
ls "$name"/{LICENSE,docs/install.md,licenses/github.com/nats-io/nats.go/LICENSE} >/dev/null
check "$PWD/$name/bin" "$name/circuits/kicked_ising_20.qasm"
check_mpi "$PWD/$name/bin" /nonexistent
