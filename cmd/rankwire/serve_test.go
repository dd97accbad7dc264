package main

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rankwire/rankwire/internal/jobenv"
)

func TestServeRefusesAGuessableSecret(t *testing.T) {
	for secret, refused := range map[string]bool{
		"a": true, "hunter2-is-long": true, strings.Repeat("x", 64): true, strings.Repeat("password1", 9): true,
		rand.Text(): false, "9f86d081884c7d659a2feaa0c55ad015": false, "1b4e28ba-2fa1-11d2-883f-0016d3cca427": false,
	} {
		t.Setenv(jobenv.SecretVar, secret)
		if _, err := serveSecret(""); strings.Contains(fmt.Sprint(err), "easy to guess") != refused || !refused && err != nil {
			t.Errorf("%s: %v", secret, err)
		}
	}
}

func TestServeRefusesASecretFileThatOthersCanRead(t *testing.T) {
	file := filepath.Join(t.TempDir(), "secret")
	created, err := serveSecret(file)
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv(jobenv.SecretVar, "")
	t.Setenv(jobenv.SecretFileVar, file)
	for mode, refused := range map[os.FileMode]bool{0o600: false, 0o400: false, 0o640: true, 0o604: true, 0o602: true} {
		if err := os.Chmod(file, mode); err != nil {
			t.Fatal(err)
		}
		for _, flag := range []string{file, ""} {
			secret, err := serveSecret(flag)
			if strings.Contains(fmt.Sprint(err), "chmod 600") != refused || !refused && secret != created {
				t.Errorf("mode %o, flag %q: %v", mode, flag, err)
			}
		}
	}
}
