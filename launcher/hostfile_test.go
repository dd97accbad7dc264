package launcher

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const hostfile = `w.1.example.test slots=2
w.2.example.test:2
bare
me@w3 slots=1 max_slots=4
bare
[fd00::1]:3
fd00:: slots=2
w4:2 user=you binding=user:0,1
`

var hostfileHosts = []Host{
	{Name: "w.1.example.test", Slots: 2}, {Name: "w.2.example.test", Slots: 2}, {Name: "bare", Slots: 2},
	{Name: "w3", User: "me", Slots: 1, MaxSlots: 4}, {Name: "fd00::1", Slots: 3}, {Name: "fd00::", Slots: 2}, {Name: "w4", User: "you", Slots: 2},
}

func TestHostfileAsPeopleSaveIt(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(hostfile)
	for name, text := range map[string]string{
		"clean":            hostfile,
		"no final newline": strings.TrimSpace(hostfile),
		"CRLF":             strings.ReplaceAll(hostfile, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(hostfile, "\n", "\r"),
		"BOM":              "\ufeff" + hostfile,
		"UTF-16":           utf16,
		"comments":         "# nodes\n\n" + strings.ReplaceAll(hostfile, "\n", "  # note: slots=9\n \n\t"),
		"spacing":          strings.NewReplacer("=", " = ", " ", "\t\u00a0", "test:", "test : ").Replace(hostfile),
		"capitals":         strings.Replace(strings.ReplaceAll(hostfile, "slots", "SLOTS"), "4\nbare", "4\nBARE", 1),
	} {
		if got, err := ParseHostfile("f", strings.NewReader(text)); err != nil || !slices.Equal(got, hostfileHosts) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestBadHostfiles(t *testing.T) {
	for _, line := range []string{
		"a lots=8", "a slots=0", "a slots=two", "a:0", "a:", "a 4", "a b", "a,b", "a:2 slots=3", "a slots=4 max_slots=2", "a slots=99999999",
		"-oProxyCommand=x", "-l@a", "a;b", "$(id)", "[a]:2", "[::1", "a:2:3", "@", "a user=x;y", "slots=2",
	} {
		_, err := ParseHostfile("hosts", strings.NewReader("good\r\n\r\n"+line+"\r\n"))
		if want := fmt.Sprintf("hosts:3: %q: ", line); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v", line, err)
		}
	}
	if _, err := ParseHostfile("hosts", strings.NewReader("# nothing\n")); err == nil {
		t.Error("a file without hosts was accepted")
	}
}

func slurmHosts(nodes, tasks string) ([]Host, error) {
	return SlurmHosts(func(name string) string {
		return map[string]string{"SLURM_JOB_NODELIST": nodes, "SLURM_TASKS_PER_NODE": tasks}[name]
	})
}

func TestSlurmHosts(t *testing.T) {
	for input, want := range map[[2]string]string{
		{"host-[001-002],b04-[09-10],n", "2(x3),1(x2)"}: "host-001:2 host-002:2 b04-09:2 b04-10:1 n:1 ",
		{"r[0-1]_b[9-10]x", ""}:                         "r0_b9x:1 r0_b10x:1 r1_b9x:1 r1_b10x:1 ",
		{"lx[18,15]", "4,1"}:                            "lx18:4 lx15:1 ",
		{"", ""}:                                        "",
	} {
		hosts, err := slurmHosts(input[0], input[1])
		got := ""
		for _, h := range hosts {
			got += fmt.Sprintf("%s:%d ", h.Name, h.Slots)
		}
		if got != want || err != nil {
			t.Errorf("%q: got %q, %v", input, got, err)
		}
	}
	for _, input := range [][2]string{
		{"n[1-2", ""}, {"n[2-1]", ""}, {"n[a]", ""}, {"n[]", ""}, {"n1]", ""}, {"a,,b", ""}, {"n[0-99999999999]", ""}, {"a[0-999]b[0-999]", ""},
		{"a,b", "1"}, {"a", "1(x"}, {"a", "x"}, {"a", "1(x99999999)"},
	} {
		if hosts, err := slurmHosts(input[0], input[1]); err == nil {
			t.Errorf("%q: got %v", input, hosts)
		}
	}
}

func FuzzHostLists(f *testing.F) {
	f.Add(hostfile)
	f.Add("a[1-3]b,c")
	f.Fuzz(func(t *testing.T, text string) {
		fromFile, _ := ParseHostfile("f", strings.NewReader(text))
		fromSlurm, _ := slurmHosts(text, "")
		for _, h := range append(fromFile, fromSlurm...) {
			if target := h.User + h.Name; h.Slots < 0 || h.Name[0] == '-' || target[0] == '-' || strings.ContainsAny(target, " \n;$`'\"") {
				t.Errorf("accepted %+v", h)
			}
		}
	})
}
