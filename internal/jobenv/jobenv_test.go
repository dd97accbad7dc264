package jobenv

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func environment(entries ...string) func(string) string {
	values := map[string]string{}
	for _, entry := range entries {
		name, value, _ := strings.Cut(entry, "=")
		values[name] = value
	}
	return func(name string) string { return values[name] }
}

const meeting = " RANKWIRE_NATS=nats://x RANKWIRE_SECRET=s"

func TestSchedulers(t *testing.T) {
	const srun = "SLURM_PROCID=1 SLURM_NTASKS=8 SLURM_STEP_NUM_TASKS=4 SLURM_JOB_ID=77 SLURM_STEP_ID=2"
	for _, c := range []struct {
		env        string
		rank, size int
		job        string
	}{
		{"", 0, 1, "default"},
		{meeting, 0, 1, "default"},
		{"RANKWIRE_RANK=2 RANKWIRE_SIZE=3 RANKWIRE_JOB=j RANKWIRE_RESTARTS=1 " + srun + meeting, 2, 3, "j"},
		{srun + meeting, 1, 4, "77.2"},
		{"SLURM_PROCID=0 SLURM_NTASKS=8 SLURM_JOB_ID=77", 0, 1, "default"},
		{"SLURM_PROCID=0 SLURM_NTASKS=8 SLURM_JOB_ID=77 SLURM_STEP_ID=4294967290", 0, 1, "default"},
		{"OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=6 PMIX_NAMESPACE=prte@1 " + srun + meeting, 5, 6, "prte@1"},
		{"PMI_RANK=0 PMI_SIZE=2" + meeting, 0, 2, "default"},
		{"RANK=1 WORLD_SIZE=2 TORCHELASTIC_RUN_ID=r TORCHELASTIC_RESTART_COUNT=3 " + srun + meeting, 1, 2, "r"},
		{"JOB_COMPLETION_INDEX=3 RANKWIRE_SIZE=4 RANKWIRE_JOB=uid" + meeting, 3, 4, "uid"},
	} {
		var r Rank
		if err := r.Fill(Process{Getenv: environment(strings.Fields(c.env)...)}); err != nil || r.Rank != c.rank || r.Size != c.size || r.Job != c.job {
			t.Errorf("%s: rank %d of %d in job %q, %v; want %d of %d in %q", c.env, r.Rank, r.Size, r.Job, err, c.rank, c.size, c.job)
		}
	}
}

func TestBadEnvironments(t *testing.T) {
	for env, want := range map[string]string{
		"RANKWIRE_RANK=0":                   "RANKWIRE_SIZE is not",
		"RANKWIRE_SIZE=2":                   "RANKWIRE_RANK is not",
		"WORLD_SIZE=2":                      "RANK is not",
		"JOB_COMPLETION_INDEX=1":            "RANKWIRE_SIZE is not",
		"RANKWIRE_RANK=2 RANKWIRE_SIZE=2":   "want a rank from 0 to 1",
		"RANKWIRE_RANK=0 RANKWIRE_SIZE=two": `RANKWIRE_SIZE="two"`,
		"PMI_RANK=0 PMI_SIZE=9999999":       "want 1 to 65536",
		"PMI_RANK=0 PMI_SIZE=2":             "set RANKWIRE_NATS",
		"RANKWIRE_TRANSPORT=udp":            `transport "udp"`,
		"RANKWIRE_JOIN_TIMEOUT=soon":        "RANKWIRE_JOIN_TIMEOUT",
		"RANKWIRE_PORTS=9-1":                "want MIN-MAX",
		"RANKWIRE_SECRET_FILE=/no/such":     "/no/such",
	} {
		if err := new(Rank).Fill(Process{Getenv: environment(strings.Fields(env)...)}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", env, err, want)
		}
	}
}

func TestOptionsSurviveTheEnvironment(t *testing.T) {
	sent := Options{Transport: "tcp", Strict: true, BufferBytes: 9, Ports: "1-2", StallWarning: -1, JoinTimeout: 1500 * time.Millisecond, NATS: "a,b", NATSKey: "k"}
	var got Options
	if err := FillOptions(&got, environment(Environ(sent)...)); err != nil || got != sent {
		t.Errorf("got %+v, %v; want %+v", got, err, sent)
	}
	own := Options{Transport: "nats"}
	if err := FillOptions(&own, environment(Environ(sent)...)); err != nil || own.Transport != "nats" {
		t.Errorf("the environment replaced an option that was set: %+v, %v", own, err)
	}
	if left := Scrub(append(Environ(sent), "RANKWIRE_RANK=1", "RANKWIRE_MINE=1")); !slices.Equal(left, []string{"RANKWIRE_MINE=1"}) {
		t.Errorf("Scrub left %q", left)
	}
}

func TestLimit(t *testing.T) {
	for text, want := range map[string]time.Duration{"90": 90 * time.Second, "0.5": 500 * time.Millisecond, "1h": time.Hour, "0": -1, "0s": -1, "never": -1, "-3": 0, "NaN": 0, "": 0} {
		var l Limit
		if err := l.Set(text); time.Duration(l) != want || (err != nil) != (want == 0) {
			t.Errorf("%q: got %v, %v; want %v", text, time.Duration(l), err, want)
		}
	}
}

func TestSecretFileAsEditorsSaveIt(t *testing.T) {
	file := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(file, []byte("\ufeffopen sesame\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got, err := Secret(environment(SecretFileVar + "=" + file)); got != "open sesame" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestBufferBytesTakesUnits(t *testing.T) {
	for text, want := range map[string]int{"4096": 4096, "64k": 64 << 10, "64MiB": 64 << 20, "1 GB": 1 << 30, "M": 0, "-1": 0, "1.5G": 3 << 29, "1MM": 0, "99999999999G": 0} {
		var o Options
		if err := Flags(&o).Set("buffer-bytes", text); o.BufferBytes != want || (err == nil) != (want > 0) {
			t.Errorf("%q gave %d and %v, want %d", text, o.BufferBytes, err, want)
		}
	}
}

func TestSecretFilesThatCannotServe(t *testing.T) {
	for file, want := range map[string]string{"/dev/zero": "is longer than", os.DevNull: "is empty"} {
		if _, err := ReadSecret(file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", file, err, want)
		}
	}
}
