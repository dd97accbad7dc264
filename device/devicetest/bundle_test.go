//go:build linux && !gpu

package devicetest_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const hangVariable = "RANKWIRE_TEST_HANG"

// The test runs itself as a step of the GPU bundle, and there hangs with a child.
func TestTheBundleExplainsAHangAndKeepsToItsBudget(t *testing.T) {
	args := []string{"-test.v", "-test.run=^" + t.Name() + "$"}
	switch os.Getenv(hangVariable) {
	case "parent":
		child := exec.Command(os.Args[0], args...)
		child.Env, child.Stderr = append(os.Environ(), hangVariable+"=child"), os.Stderr
		_ = child.Run() // it ends by a signal
		time.Sleep(time.Hour)
	case "child":
		stuckInTheChild()
	}
	t.Parallel()
	dir := t.TempDir()
	script := `budget=1000; source ../../scripts/gpu-steps
		step 5 passing echo kept
		step 5 skipping echo '--- SKIP: TestX'
		expect=right step 5 wrong echo other
		step 4 hanging env ` + hangVariable + `=parent "$@"
		budget=$SECONDS; step 5 late true
		conclude`
	run := exec.Command("bash", append([]string{"-c", script, "-", os.Args[0]}, args...)...)
	run.Env = append(os.Environ(), "logs="+dir, "tree="+dir, "GOTRACEBACK=all")
	if out, err := run.CombinedOutput(); err == nil {
		t.Errorf("the run succeeded:\n%s", out)
	}
	for file, wanted := range map[string][]string{
		"summary.txt": {"passing: ok", "a test was skipped", "nothing matches right", "TIMED OUT after 4 s in: " + t.Name(), "3 failed", "not run: late"},
		"full.log":    {"\nkept\n", "stuckInTheChild", "SIGQUIT"},
	} {
		text, err := os.ReadFile(filepath.Join(dir, file))
		for _, want := range wanted {
			if !strings.Contains(string(text), want) {
				t.Errorf("%s lacks %q (%v):\n%s", file, want, err, text)
			}
		}
	}
}

//go:noinline
func stuckInTheChild() { time.Sleep(time.Hour) }
