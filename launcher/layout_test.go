package launcher

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/rankwire/rankwire/launcher/internal/binding"
)

func hosts(text string) []Host {
	list, err := ParseHosts(text)
	if err != nil {
		panic(err)
	}
	return list
}

// placed returns each rank's host, with a bar between programs, or the error. Hosts
// "g" and "h" have 4 GPUs and "i" has 2. Each host has 6 cores. Any other name is shown as "*".
func placed(t *testing.T, cfg Config) string {
	l, err := newLayout(t.Context(), &cfg)
	if err != nil {
		return err.Error()
	}
	for _, n := range l.nodes {
		n.inventory.Host.CPUs = binding.ReadCPUs("", []int{0, 1, 2, 3, 4, 5})
		for range l.programs {
			n.inventory.GPUs = append(n.inventory.GPUs, make([]binding.GPU, map[string]int{"g": 4, "h": 4, "i": 2}[n.name]))
		}
	}
	if err := l.place(); err != nil {
		return err.Error()
	}
	var b strings.Builder
	for rank, r := range l.ranks {
		if rank > 0 && l.ranks[rank-1].program != r.program {
			b.WriteByte('|')
		}
		if r.node.local {
			b.WriteByte('*')
		} else {
			b.WriteString(r.node.name)
		}
	}
	return b.String()
}

func TestPlacement(t *testing.T) {
	for _, c := range []struct {
		cfg  Config
		want string
	}{
		{Config{}, "******"},
		{Config{Ranks: 7}, "*******"},
		{Config{Hosts: hosts("a:2,b:2")}, "aabb"},
		{Config{Hosts: hosts("a:2,b:2"), Ranks: 3}, "aab"},
		{Config{Hosts: hosts("a:2,b:2"), Ranks: 1}, "a"},
		{Config{Hosts: hosts("a,b"), Ranks: 5}, "aaabb"},
		{Config{Hosts: hosts("a max_slots=1,b"), Ranks: 4}, "abbb"},
		{Config{Hosts: hosts("a:4,b:4"), PerHost: 1}, "ab"},
		{Config{Hosts: hosts("a,b"), Ranks: 3, PerHost: 2}, "aab"},
		{Config{Hosts: hosts("a,b"), Ranks: 5, PerHost: 2}, "5 ranks do not fit: max_slots or the count per host allows 4"},

		{Config{Hosts: hosts("g,a,i")}, "ggggaii"},
		{Config{Hosts: hosts("g:1,h")}, "ghhhh"},
		{Config{Hosts: hosts("g,h,g")}, "ggh"}, // the list counts slots by repeating names
		{Config{Hosts: hosts("g,h"), Ranks: 2}, "gh"},
		{Config{Hosts: hosts("i,g"), Ranks: 6}, "iigggg"},
		{Config{Hosts: hosts("i,g"), Ranks: 8}, "iiiggggg"},

		{Config{Hosts: hosts("a:4,b:4"), Ranks: 2, MapBy: "node"}, "ab"},
		{Config{Hosts: hosts("g,i"), MapBy: "Node"}, "gigigg"},
		{Config{Hosts: hosts("g,a"), MapBy: "ppr:2:node:PE=2"}, "ggaa"},

		{Config{Ranks: 1, More: []Program{{Ranks: 2}}}, "*|**"},
		{Config{Ranks: 1, More: []Program{{}}}, "*|*****"},
		{Config{Ranks: 1, More: []Program{{Ranks: 1, Hosts: hosts("h")}}}, "*|h"},
		{Config{Hosts: hosts("g,h"), Ranks: 4, More: []Program{{Ranks: 4}}}, "gggg|hhhh"},
		{Config{Hosts: hosts("g"), More: []Program{{Hosts: hosts("i,a")}, {Ranks: 1}}}, "ggg|iia|g"},
		{Config{Hosts: hosts("g,h"), Ranks: 1, More: []Program{{PerHost: 1}}}, "g|gh"},
		{Config{More: []Program{{}}}, "two programs share their hosts, and neither has a number of ranks"},
		{Config{Hosts: hosts("a"), Ranks: 1, More: []Program{{}}}, "the other programs take all 1 slots; give each program its number of ranks"},

		{Config{Assignments: []Assignment{{Host: "b"}, {Host: "a"}, {Host: "B"}}}, "bab"},
		{Config{Hosts: hosts("a,b"), Ranks: 1, More: []Program{{}}, Assignments: []Assignment{{Host: "+n1"}, {Host: "+n0"}}}, "b|a"},
		{Config{Ranks: 2, Assignments: []Assignment{{Host: "a"}}}, "the rank file places 1 ranks, not 2"},
		{Config{Assignments: []Assignment{{Host: "+n1"}}}, "rank 0 is to run on +n1, but the job has 1 hosts"},
	} {
		if got := placed(t, c.cfg); got != c.want {
			t.Errorf("%v, %d ranks, %d per host, by %q, and %v: got %q, want %q", c.cfg.Hosts, c.cfg.Ranks, c.cfg.PerHost, c.cfg.MapBy, c.cfg.More, got, c.want)
		}
	}
}

func TestHostsInAnAllocation(t *testing.T) {
	for name, value := range map[string]string{"SLURM_JOB_NODELIST": "a,b", "SLURM_TASKS_PER_NODE": "2,3", "SLURM_JOB_ID": "", "SLURM_HET_SIZE": "", "SLURMD_NODENAME": ""} {
		t.Setenv(name, value)
	}
	for list, want := range map[string]string{"b": "bbb", "b.example.test:1,a": "baa", "localhost": "*", "c": "host c is not a node", "me@a": "host me@a: Slurm cannot"} {
		if got := placed(t, Config{Srun: true, Hosts: hosts(list)}); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %q, want %q", list, got, want)
		}
	}
}

func TestMapping(t *testing.T) {
	for _, c := range []struct {
		cfg  Config
		want string
	}{
		{Config{}, "{  0}"},
		{Config{MapBy: "package"}, "{socket socket 0}"},
		{Config{MapBy: "numa", BindTo: "none"}, "{ numa 0}"},
		{Config{MapBy: "socket:PE=4"}, "{core socket 4}"},
		{Config{MapBy: "hwthread", CPUsPerRank: 2}, "{hwthread  2}"},
		{Config{MapBy: "l3cache"}, "want slot"},
		{Config{MapBy: "ppr:2:socket"}, "want ppr:N:node"},
		{Config{MapBy: "slot:span"}, "unknown modifier"},
		{Config{MapBy: "slot:pe=2", CPUsPerRank: 3}, "already has 3"},
		{Config{BindTo: "numa", CPUsPerRank: 3}, "need bind-to core"},
	} {
		if m, err := newMapping(&c.cfg); err == nil && fmt.Sprint(m.policy) != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q, %q, %d: got %v, %v; want %s", c.cfg.MapBy, c.cfg.BindTo, c.cfg.CPUsPerRank, m.policy, err, c.want)
		}
	}
}

const rankfile = "rank 1=b slot=1:0-2 gpu=3\nrank 0=a slot=0,2\nrank 2=+n0\n"

func TestRankfileAsPeopleSaveIt(t *testing.T) {
	want := []Assignment{{Host: "a", Cores: "0,2"}, {Host: "b", Cores: "1:0-2", GPU: new(3)}, {Host: "+n0"}}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(rankfile)
	for name, text := range map[string]string{
		"clean":    rankfile,
		"Windows":  "\ufeff" + strings.ReplaceAll(strings.TrimSpace(rankfile), "\n", "\r\n"),
		"UTF-16":   utf16,
		"comments": "# ranks\n\n" + strings.ReplaceAll(rankfile, "\n", " # gpu=9\n\n"),
		"spacing":  strings.NewReplacer("=", " = ", " ", "\t ", ",", ", ").Replace(rankfile),
		"capitals": strings.NewReplacer("rank", "Rank", "slot", "SLOT", "gpu", "GPU").Replace(rankfile),
	} {
		if got, err := ParseRankfile("f", strings.NewReader(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestBadRankfiles(t *testing.T) {
	for _, line := range []string{"rank 0=b", "1=b", "rank 1=", "rank -1=b", "rank 99999999=b", "rank 1=-o", "rank 1=b slot=x", "rank 1=b slot=", "rank 1=b gpu=-1", "rank 1=b slot=1 slot=2", "rank 1=b 4"} {
		_, err := ParseRankfile("ranks", strings.NewReader("rank 0=a\n"+line))
		if want := fmt.Sprintf("ranks:2: %q: ", line); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v", line, err)
		}
	}
	for text, want := range map[string]string{"": "ranks: rank 0 is missing", "rank 0=a\nrank 2=a": "ranks: rank 1 is missing"} {
		if _, err := ParseRankfile("ranks", strings.NewReader(text)); err == nil || err.Error() != want {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func FuzzRankfile(f *testing.F) {
	f.Add(rankfile)
	f.Fuzz(func(t *testing.T, text string) {
		all, _ := ParseRankfile("f", strings.NewReader(text))
		for _, a := range all {
			if a.Host[0] == '-' || strings.ContainsAny(a.Host, " \n;$`'\"") {
				t.Errorf("accepted %+v", a)
			}
		}
	})
}
