//go:build linux

package integration

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestHostsGetWhatTheyLack(t *testing.T) {
	t.Parallel()
	flags, homes := fakeSSH(t, "")
	// Only the launcher's PATH has the program.
	args := append([]string{"PATH=" + bin + ":" + os.Getenv("PATH"), rankwire, "run", "-H", "localhost,a:2,me@b"}, strings.Fields(flags+"scenario where")...)
	for range 2 { // the second time, from the hosts' caches
		start(t, args...).exits(0, "^$").prints(
			"0 of 4 on localhost, local 0 of 1, tcp", "1 of 4 on a, local 0 of 2, shm", "2 of 4 on a, local 1 of 2, tcp", "3 of 4 on b, local 0 of 1, tcp")
		if files, _ := filepath.Glob(homes + "/*/.cache/rankwire/shipped/*/*"); len(files) != 4 {
			t.Errorf("two hosts hold %q", files)
		}
	}
}

func TestArgumentsArriveByteForByte(t *testing.T) {
	t.Parallel()
	log := filepath.Join(t.TempDir(), "commands")
	flags, _ := fakeSSH(t, `echo "$*" >> `+log)
	odd := []string{"two words", "", `'"\`, "$HOME `id` $(id) *", "line\nbreak", "\xff\xfe", "-n"}
	input := bytes.Repeat([]byte("\x00\xff\n"), 100000)
	args := append([]string{rankwire, "run", "-H", "a", "--agent", rankwire, "-x", "V=" + strings.Join(odd, "")}, strings.Fields(flags)...)
	p := command(t, append(append(args, "/bin/sh", "-c", `printf '<%s>' "$@" "$V"; /bin/cat; echo $RANKWIRE_SECRET >&2`, "-"), odd...)...)
	p.Stdin = bytes.NewReader(input)
	p.start().exits(0)
	if want := "<" + strings.Join(odd, "><") + "><" + strings.Join(odd, "") + ">" + string(input); p.stdout.String() != want {
		p.fatalf("want %.100q", want)
	}
	if commands, _ := os.ReadFile(log); len(commands) == 0 || bytes.Contains(commands, []byte("two words")) || strings.Contains(string(commands), strings.TrimSpace(p.stderr.String())) {
		t.Errorf("ssh was given %q", commands)
	}
}

func TestHostsThatCannotTakePart(t *testing.T) {
	old := writeFile(t, filepath.Join(t.TempDir(), "old"), "#!/bin/sh\necho rankwire-agent 0 v0.0.1\nread x\n")
	for name, c := range map[string]struct{ before, flags, want string }{
		"password":     {`[ $host = b ] && { echo "Permission denied (publickey,password)." >&2; exit 255; }`, "--agent " + rankwire, `host b: .*255.*Permission denied`},
		"no rankwire":  {"", "--agent /opt/none/rankwire", `host [ab]: .*/opt/none/rankwire`},
		"old rankwire": {"", "--agent " + old, `host [ab]: its rankwire is v0.0.1 \(protocol 0\), and this one is \S+ \(protocol \d+\)`},
		"no program":   {"", "--agent " + rankwire + " /opt/none/solver", `host [ab]: /opt/none/solver is found neither`},
		"no directory": {"", "--agent " + rankwire + " --wdir /opt/none", `host [ab]: working directory.*/opt/none`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			flags, _ := fakeSSH(t, c.before)
			run(t, flags+"-H a,b "+c.flags, "where").exits(1, c.want).prints("")
		})
	}
}

func TestInterruptWhileConnecting(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "pid")
	flags, _ := fakeSSH(t, "echo $$ > "+file+"; exec sleep 600")
	p := run(t, flags+"-H a", "where")
	var pid int
	eventually(func() bool {
		data, _ := os.ReadFile(file)
		_, err := fmt.Sscanln(string(data), &pid)
		return err == nil
	})
	kill(t, p.Process.Pid, syscall.SIGINT)
	p.exits(130)
	allGone(t, pid)
}

func TestSharedMemoryIsNotFakedAcrossHosts(t *testing.T) {
	t.Parallel()
	run(t, remote(t)+"-H a,b --transport shm", "where").exits(1, `transport shm: rank \d on [ab] shares no memory with rank`)
}
