package jobenv

import (
	"fmt"
	"io"
	"os"
	"strings"
)

// Secret returns the secret that the environment gives, directly or in a file, or nothing.
func Secret(getenv func(string) string) (string, error) {
	if secret, file := strings.TrimSpace(getenv(SecretVar)), getenv(SecretFileVar); secret != "" || file == "" {
		return secret, nil
	}
	return ReadSecret(getenv(SecretFileVar))
}

// maxSecret bounds a secret's file, which by mistake may be /dev/urandom.
const maxSecret = 64 << 10

// ReadSecret returns the secret in a file, without the white space around it.
func ReadSecret(file string) (string, error) {
	f, err := os.Open(file)
	if err != nil {
		return "", fmt.Errorf("read the job's secret: %w", err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxSecret+1))
	secret := strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff"))
	switch {
	case err != nil:
		return "", fmt.Errorf("read the job's secret: %w", err)
	case len(data) > maxSecret:
		return "", fmt.Errorf("read the job's secret: %s is longer than %d bytes", file, maxSecret)
	case secret == "":
		return "", fmt.Errorf("read the job's secret: %s is empty", file)
	}
	return secret, nil
}
