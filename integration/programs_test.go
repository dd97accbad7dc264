//go:build linux

package integration

import (
	"archive/zip"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// launch starts `rankwire run` with flags, which are split at spaces, and further arguments.
func launch(t *testing.T, flags string, args ...string) *process {
	t.Helper()
	return start(t, slices.Concat([]string{rankwire, "run"}, strings.Fields(flags), args)...)
}

func TestSeveralProgramsAreOneJob(t *testing.T) {
	t.Parallel()
	launch(t, remote(t)+"-H localhost -n 1 "+scenario+" where : -H h -np 2 "+scenario+" where : -host localhost -n 1 "+scenario+" where").exits(0, "^$").prints(
		"0 of 4 on localhost, local 0 of 2, tcp", "1 of 4 on h, local 0 of 2, shm", "2 of 4 on h, local 1 of 2, tcp", "3 of 4 on localhost, local 1 of 2, shm")

	const show = `echo $RANKWIRE_RANK $RANKWIRE_PROGRAM $0 $A $B $PWD`
	dir := t.TempDir()
	launch(t, "-n 1 -x A=all -x B=first --wdir /", "sh", "-c", show, "one", ":", "-n2", "-x", "B=second", "-wdir", dir, "/bin/sh", "-c", show, "two").
		exits(0).prints("0 0 one all first /", "1 1 two all second "+dir, "2 1 two all second "+dir)
	launch(t, "-n 1 sleep 600 : -n 1 false").exits(1, "first cause: rank 1")
	launch(t, "-n 1 true : -n 1 no-such-program").exits(127, "no-such-program")
}

func TestAColonCanBeAnArgument(t *testing.T) {
	t.Parallel()
	launch(t, "-n 1 -- echo : -n 1 b").exits(0).prints(": -n 1 b")
	launch(t, "-n 1 echo -d : -f 1 file : x :").exits(0).prints("-d : -f 1 file : x :")
	for _, rest := range []string{"-n", "-n 1", "-n x b", "--bind-to core b", "-n 1 -x RANKWIRE_STRICT=1 b", "-f /no/such -n 1 b"} {
		launch(t, "-n 1 true : "+rest).exits(2, "put -- before")
	}
}

func TestALaterProgramIsNeverTakenForArguments(t *testing.T) {
	t.Parallel()
	hosts := writeFile(t, filepath.Join(t.TempDir(), "hosts"), "localhost:1\n")
	for _, flags := range []string{"-Hlocalhost:1", "-xA=1 -n 1", "-f " + hosts} {
		launch(t, "-n 1 echo a : "+flags+" echo b").exits(0).prints("a", "b")
	}
	for _, program := range []string{"/bin/echo", "echo", "main.go"} {
		launch(t, "-n 1 echo a : "+program).exits(2, "may be another program", "put -- before")
	}
	launch(t, "-n 1 echo -F : -f "+hosts+" data -t : echo").exits(0).prints("-F : -f " + hosts + " data -t : echo")
}

func TestAllNamesOfThisMachineAreOneHost(t *testing.T) {
	t.Parallel()
	const show = `echo $LOCAL_RANK of $LOCAL_WORLD_SIZE`
	file := writeFile(t, filepath.Join(t.TempDir(), "ranks"), "rank 0=localhost\nrank 1=127.0.0.1\n")
	for _, args := range [][]string{
		{"-n", "1", "sh", "-c", show, ":", "-H", "localhost:1"},
		{"-H", "localhost:1,127.0.0.1:1"},
		{"--rankfile", file},
	} {
		launch(t, "", append(args, "sh", "-c", show)...).exits(0).prints("0 of 2", "1 of 2")
	}
}

func TestRanksDealtToHostsInTurn(t *testing.T) {
	t.Parallel()
	launch(t, remote(t)+"-H a:3,b:2 --map-by node "+scenario+" sum -steps 3 -length 50000").exits(0, "^$").ready(5)
	file := writeFile(t, filepath.Join(t.TempDir(), "ranks"), "rank 0=b\nrank 1=a\nrank 2=b\n")
	launch(t, remote(t)+"--rankfile "+file+" "+scenario+" where").exits(0, "^$").
		prints("0 of 3 on b, local 0 of 2, tcp", "1 of 3 on a, local 0 of 1, tcp", "2 of 3 on b, local 1 of 2, shm")
}

func TestPBSNodeFile(t *testing.T) {
	t.Parallel()
	file := "PBS_NODEFILE=" + writeFile(t, filepath.Join(t.TempDir(), "nodes"), "a\na\nb\n")
	start(t, file, rankwire, "run", "--dry-run", "--json").exits(0).prints(`[{"rank":0,"host":"a"},{"rank":1,"host":"a"},{"rank":2,"host":"b"}]`)
	start(t, file, rankwire, "run", "--dry-run", "--json", "-H", "b").exits(0).prints(`[{"rank":0,"host":"b"}]`)
	start(t, "PBS_NODEFILE=/no/such", rankwire, "run", "true").exits(2, "PBS_NODEFILE")
}

func TestTorchrunsVariables(t *testing.T) {
	t.Parallel()
	const show = `echo $RANK/$WORLD_SIZE $LOCAL_RANK/$LOCAL_WORLD_SIZE $GROUP_RANK/$GROUP_WORLD_SIZE $MASTER_ADDR $TORCHELASTIC_RESTART_COUNT; echo $MASTER_PORT $OMP_NUM_THREADS >&2`
	args := slices.Concat([]string{rankwire, "run", "-H", "a:2,localhost"}, strings.Fields(remote(t)), []string{"/bin/sh", "-c", show})
	p := start(t, append([]string{"RANK=7", "WORLD_SIZE=9", "MASTER_PORT=1", "OMP_NUM_THREADS=13"}, args...)...).exits(0)
	p.prints("0/3 0/2 0/2 127.0.0.1 0", "1/3 1/2 0/2 127.0.0.1 0", "2/3 0/1 1/2 127.0.0.1 0")
	if ports := p.await(&p.stderr, 3, `(\d{4,5}) 13\n`); ports[0][1] != ports[1][1] || ports[0][1] != ports[2][1] {
		p.fatalf("the ranks have different ports")
	}
	start(t, "OMP_NUM_THREADS=", rankwire, "run", "-n", "1", "-x", "MASTER_PORT=5", "sh", "-c", `[ $OMP_NUM_THREADS = $GOMAXPROCS ] && echo $MASTER_PORT`).exits(0).prints("5")
}

func TestAProgramThatARankStartsIsAWorldOfOne(t *testing.T) {
	t.Parallel()
	launch(t, "-H localhost:2 "+scenario+" spawn "+scenario+" where").exits(0, "^$").
		prints("0 of 1 on localhost, local 0 of 1, self", "0 of 1 on localhost, local 0 of 1, self")
	launch(t, "-n 1 "+scenario+" spawn "+rankwire+" run -H localhost:2 "+scenario+" where").exits(0, "^$").
		prints("0 of 2 on localhost, local 0 of 2, shm", "1 of 2 on localhost, local 1 of 2, shm")
}

func TestTheProgramIsLookedUpInTheRanksPath(t *testing.T) {
	t.Parallel()
	chosen, login := t.TempDir(), t.TempDir()
	writeFile(t, filepath.Join(chosen, "python"), "#!/bin/sh\necho chosen $0\n")
	writeFile(t, filepath.Join(login, "python"), "#!/bin/sh\necho login\n")
	flags, _ := fakeSSH(t, `set -- "PATH=`+login+` $*"`)
	args := strings.Fields(rankwire + " run " + flags + "--agent " + rankwire + " -H localhost,a")
	want := "chosen " + chosen + "/python"
	start(t, append(args, "-x", "PATH="+chosen, "python")...).exits(0, "^$").prints(want, want)
	start(t, slices.Concat([]string{"PATH=" + chosen + ":/usr/bin:/bin"}, args, []string{"python"})...).
		exits(0, regexp.QuoteMeta(login+"/python on a differs from "+chosen+"/python here")).prints(want, "login")
}

func TestGoProgramsAreFoundAsGoRunFindsThem(t *testing.T) {
	if _, err := exec.LookPath("go"); err != nil {
		t.Skip("this user has no Go")
	}
	t.Parallel()
	dir := t.TempDir()
	write := func(name, text string) string {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		return writeFile(t, path, text)
	}
	const mod = "module example.test/tool/v2\n"
	var archive strings.Builder
	w := zip.NewWriter(&archive)
	for name, text := range map[string]string{"go.mod": mod, "main.go": `package main; func main() { println("version two") }`} {
		fmt.Fprint(must(w.Create("example.test/tool/v2@v2.0.0/"+name)), text)
	}
	w.Close()
	for name, text := range map[string]string{"v2.0.0.zip": archive.String(), "v2.0.0.mod": mod, "v2.0.0.info": `{"Version":"v2.0.0"}`, "list": "v2.0.0\n"} {
		write("proxy/example.test/tool/v2/@v/"+name, text)
	}
	write("module/go.mod", "module example.test/mine\n")
	write("module/word/word.go", `package word; const Word = "of this module"`)
	outside := write("outside/main.go", `package main; import "example.test/mine/word"; func main() { println(word.Word) }`)

	gocache := strings.TrimSpace(string(must(exec.Command("go", "env", "GOCACHE").Output())))
	for program, want := range map[string]string{"example.test/tool/v2@v2.0.0": "version two", outside: "of this module"} {
		p := command(t, "XDG_CACHE_HOME="+dir, "GOCACHE="+gocache, "GOPROXY=file://"+dir+"/proxy", "GOSUMDB=off", "GOFLAGS=-modcacherw", "GOMODCACHE="+dir+"/modules",
			"CGO_ENABLED=0", rankwire, "run", "-n", "1", program)
		p.Dir = filepath.Join(dir, "module")
		p.start().exits(0, "^"+want+"\n$")
	}
}

func TestARefusedConnectionIsTriedAgain(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	flags, _ := fakeSSH(t, `echo >> `+dir+`/$host
case $host.$(wc -l < `+dir+`/$host) in
a.1|down.*) echo "ssh: connect to host $host port 22: Connection refused" >&2; exit 255;;
a.2) echo "ssh: Could not resolve hostname a: Name or service not known" >&2; exit 255;;
locked.*) echo "Permission denied (publickey)." >&2; exit 255;;
esac`)
	flags += "--agent " + rankwire
	launch(t, flags+" -H a /bin/true").exits(0)
	launch(t, flags+" -H down --connect-timeout 0.3 /bin/true").exits(1, "host down: .*Connection refused.*tried for 300ms")
	launch(t, flags+" -H locked /bin/true").exits(1, "Permission denied")
	if tries := string(must(os.ReadFile(dir + "/locked"))); tries != "\n" {
		t.Errorf("a login that was denied was tried %d times", len(tries))
	}
}
