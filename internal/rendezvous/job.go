// Package rendezvous is the control plane of a job: membership, small gathers,
// liveness, failure and diagnosis, over NATS.
//
// One [Coordinator] decides everything. It runs in the launcher, or in rank 0
// when a scheduler started the ranks; the two implementations of host hold what
// differs for it, and those of upstream what differs for a rank, which is a [Member].
//
// NATS may lose or
// repeat any message, so a member repeats each request until it is answered,
// every handler is idempotent, and the coordinator announces the job's state
// again on every tick. Ranks never talk to each other here, so messages and
// connections grow linearly with the job.
package rendezvous

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"strconv"
)

// Job names a job and holds its secret. Jobs that differ in either share no
// subject and no key, so they can share a server.
type Job struct {
	ID     string
	Secret string
}

// Key derives the job's 32-byte key for one purpose.
func (j Job) Key(purpose string) []byte {
	return derive(j.Secret, "job\x00"+purpose+"\x00"+j.ID)
}

// Prefix is the start of every subject of the job. It is a digest, because a
// job's name may hold anything and a subject may not.
func (j Job) Prefix() string {
	return "rankwire." + hex.EncodeToString(j.Key("subject")[:12])
}

func derive(secret, purpose string) []byte {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(purpose))
	return mac.Sum(nil)
}

// An address is the part of a subject that follows the job's prefix.
type address string

const (
	toCoordinator address = "coordinator"
	toAll         address = "all"
)

func toInstance(instance uint64) address {
	return address("to." + strconv.FormatUint(instance, 36))
}
