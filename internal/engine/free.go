package engine

// Other members may go on using a group that this rank has freed. A stand-in
// takes its place for a while, drops their messages and answers their questions.
const standIns = 256

// Free forgets the group. If calls on it are unfinished, it is revoked first.
func (g *Group) Free() {
	e := g.e
	e.lock()
	defer e.leave()
	if g.ops > 0 {
		e.revoke(g, errFreed)
	}
	g.plans, g.topology = nil, nil
	switch {
	case g.err != nil: // kept, so that late frames are dropped
	case g.dispute != nil || g.mail > 0 && len(e.strays(g)) > 0:
		g.freed = now() // kept, to report the mismatch
	default:
		standIn := *g
		standIn.freed, standIn.failed, standIn.mail = now(), nil, 0
		e.fail(g, errFreed)
		e.groups[g.id], e.recent = &standIn, &standIn
		if e.freed.push(&standIn); e.freed.len() > standIns {
			e.forget(e.freed.pop())
		}
	}
}

// forget removes a stand-in, unless something has gone wrong with its group.
func (e *Engine) forget(g *Group) {
	if g.err == nil && g.dispute == nil && g.mail == 0 {
		delete(e.groups, g.id)
	}
}

// deserted reports whether this rank freed the group a while ago. A rank that
// frees it on the way to failing has had time to say why.
func (g *Group) deserted() bool { return g != nil && g.freed != 0 && now()-g.freed > verdictPatience }
