package nccl

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestTheLogGoesToStderrUnlessThatWouldTruncateAFile(t *testing.T) {
	file, err1 := os.Create(filepath.Join(t.TempDir(), "log"))
	reader, pipe, err2 := os.Pipe()
	if err := errors.Join(err1, err2); err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	defer reader.Close()
	defer pipe.Close()
	for stderr, want := range map[*os.File]string{file: "", pipe: "/dev/stderr"} {
		t.Setenv(logVariable, "")
		if err := errors.Join(os.Unsetenv(logVariable), divertLog(stderr)); err != nil {
			t.Fatal(err)
		}
		if got := os.Getenv(logVariable); got != want {
			t.Errorf("with stderr %s the log goes to %q, want %q", stderr.Name(), got, want)
		}
	}
}
