package schedule

// team is some ranks of a communicator, numbered from 0, and what joins them.
type team struct {
	ranks    []int // nil: all of them
	me, size int
	link     *Link
}

func (t *team) rank(i int) int {
	if t.ranks == nil {
		return i
	}
	return t.ranks[i]
}

// Topology is where the ranks of a communicator are, seen from one of them.
type Topology struct {
	all         team
	near, far   Link
	flat        Link    // what a rank gets when hosts are ignored
	hosts       [][]int // the ranks of each host, ascending
	hostOf      []int
	indexOf     []int // a rank's position on its host
	widest      int
	even        bool // hosts have equally many ranks
	consecutive bool // and each a range of them
}

// NewTopology describes a communicator in which ranks with equal nodes share
// memory. Near joins those, and far the rest.
func NewTopology(me int, nodes []int, near, far Link) *Topology {
	t := &Topology{near: near, far: far, hostOf: make([]int, len(nodes)), indexOf: make([]int, len(nodes)), consecutive: true}
	seen := map[int]int{}
	for rank, node := range nodes {
		h, ok := seen[node]
		if !ok {
			h, seen[node] = len(t.hosts), len(t.hosts)
			t.hosts = append(t.hosts, nil)
		}
		t.consecutive = t.consecutive && h == len(t.hosts)-1
		t.hostOf[rank], t.indexOf[rank] = h, len(t.hosts[h])
		t.hosts[h] = append(t.hosts[h], rank)
		t.widest = max(t.widest, len(t.hosts[h]))
	}
	t.even = t.widest*len(t.hosts) == len(nodes)
	t.flat = near
	if len(t.hosts) > 1 {
		t.flat = far
		t.flat.PerByte *= int64(t.widest) // a host's ranks share its network card
	}
	t.all = team{me: me, size: len(nodes), link: &t.flat}
	return t
}

// layered reports whether there are both ranks that share memory and ranks that
// do not.
func (t *Topology) layered() bool { return len(t.hosts) > 1 && t.widest > 1 }

// local is the ranks on this rank's host.
func (t *Topology) local() team {
	ranks := t.hosts[t.hostOf[t.all.me]]
	return team{ranks, t.indexOf[t.all.me], len(ranks), &t.near}
}

// across is one rank of each host: the one at position index, except that root
// stands for its own host.
func (t *Topology) across(store *[]int, index, root int, link *Link) team {
	ranks := (*store)[:0]
	for _, host := range t.hosts {
		ranks = append(ranks, host[index])
	}
	if root >= 0 {
		ranks[t.hostOf[root]] = root
	}
	*store = ranks
	return team{ranks, t.hostOf[t.all.me], len(ranks), link}
}
