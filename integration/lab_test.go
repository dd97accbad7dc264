//go:build linux && cluster

package integration

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// A lab is a network of the test's own: a head node, 10.77.0.100, that bridges
// hosts 10.77.0.1 and up. Each is a network namespace with no route outside.
type lab struct {
	t    *testing.T
	name string
	dir  string
}

const head = 100

func (l *lab) namespace(host int) string { return fmt.Sprint(l.name, "-", host) }

// on prefixes a command with what runs it on a host.
func (l *lab) on(host int, args ...string) []string {
	return append([]string{"ip", "netns", "exec", l.namespace(host), "env"}, args...)
}

func (l *lab) sh(host int, script string) {
	l.t.Helper()
	start(l.t, l.on(host, "sh", "-ec", script)...).exits(0)
}

// daemon starts a server, and ends it with all that it has started.
func (l *lab) daemon(host int, args ...string) *process {
	p := start(l.t, l.on(host, args...)...)
	l.t.Cleanup(func() {
		for _, pid := range descendants(p.Process.Pid) {
			_ = syscall.Kill(pid, syscall.SIGKILL) // it may have just ended
		}
	})
	return p
}

func newLab(t *testing.T, hosts int) *lab {
	if os.Geteuid() != 0 {
		t.Skip("network namespaces need root")
	}
	t.Parallel()
	l := &lab{t: t, name: "rankwire-" + rand.Text()[:8], dir: t.TempDir()}
	add := func(host int) {
		start(t, "ip", "netns", "add", l.namespace(host)).exits(0)
		t.Cleanup(func() { start(t, "ip", "netns", "delete", l.namespace(host)).exits(0) })
		l.sh(host, "ip link set lo up")
	}
	add(head)
	// The head's first address is one that no host can reach, as a container bridge's is.
	l.sh(head, `ip link add decoy type bridge; ip addr add 10.66.0.1/24 dev decoy; ip link set decoy up
		ip link add hub type bridge; ip addr add 10.77.0.100/24 dev hub; ip link set hub up`)
	for host := 1; host <= hosts; host++ {
		add(host)
		l.sh(head, fmt.Sprintf("ip link add to%d type veth peer eth0 netns %s; ip link set to%[1]d master hub up", host, l.namespace(host)))
		l.sh(host, fmt.Sprintf("ip addr add 10.77.0.%d/24 dev eth0; ip link set eth0 up", host))
	}
	return l
}

// sshd starts a real sshd on each host, and returns the PATH in which ssh has the lab's key.
func (l *lab) sshd(hosts int) string {
	l.sh(head, "mkdir -p /run/sshd; cd "+l.dir+"; ssh-keygen -qt ed25519 -N '' -f host; ssh-keygen -qt ed25519 -N '' -f user")
	for host := 1; host <= hosts; host++ {
		config := writeFile(l.t, filepath.Join(l.dir, fmt.Sprint("sshd", host)), strings.ReplaceAll(fmt.Sprintf(`HostKey @/host
AuthorizedKeysFile @/user.pub
StrictModes no
PidFile none
SetEnv HOME=@/home%d
`, host), "@", l.dir))
		p := l.daemon(host, "/usr/sbin/sshd", "-D", "-e", "-f", config)
		p.await(&p.stderr, 1, "Server listening")
	}
	writeFile(l.t, filepath.Join(l.dir, "ssh"), strings.ReplaceAll(`#!/bin/sh
exec /usr/bin/ssh -F none -i @/user -o IdentitiesOnly=yes -o UserKnownHostsFile=@/known -o StrictHostKeyChecking=accept-new "$@"
`, "@/", l.dir+"/"))
	return "PATH=" + l.dir + ":" + os.Getenv("PATH")
}

// drop has a host silently drop what comes from an address or a network.
func (l *lab) drop(host int, from string) {
	l.sh(host, fmt.Sprintf(`nft add table ip cut
		nft add chain ip cut in '{ type filter hook input priority 0; }'; nft add rule ip cut in ip saddr %s drop
		nft add chain ip cut out '{ type filter hook postrouting priority 0; }'; nft add rule ip cut out ip daddr %[1]s drop`, from))
}

// slurm starts a one-node Slurm on the head, and returns the variable that leads to it.
func (l *lab) slurm() string {
	hostname, _, _ := strings.Cut(must(os.Hostname()), ".")
	conf := "SLURM_CONF=" + writeFile(l.t, filepath.Join(l.dir, "slurm.conf"), strings.ReplaceAll(`ClusterName=lab
SlurmctldHost=`+hostname+`(10.77.0.100)
SlurmUser=root
AuthInfo=socket=@/munge
StateSaveLocation=@/state
SlurmdSpoolDir=@/spool
SlurmctldPidFile=@/slurmctld.pid
SlurmdPidFile=@/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
MailProg=/bin/true
NodeName=node1 NodeAddr=10.77.0.100 CPUs=4
PartitionName=all Nodes=node1 Default=YES
`, "@", l.dir))
	writeFile(l.t, filepath.Join(l.dir, "cgroup.conf"), "CgroupPlugin=cgroup/v1\n") // unused, but slurmd would otherwise look for one
	l.sh(head, "cd "+l.dir+"; mkdir state spool; mungekey --create --keyfile=key")
	munged := l.daemon(head, strings.Fields(strings.ReplaceAll("munged -F -f --key-file=@/key --socket=@/munge --pid-file=@/munged.pid --seed-file=@/seed", "@", l.dir))...)
	munged.await(&munged.stderr, 1, "Created socket")
	controller := l.daemon(head, conf, "slurmctld", "-D")
	controller.await(&controller.stderr, 1, "Running as primary")
	node := l.daemon(head, conf, "slurmd", "-D", "-N", "node1")
	if !eventually(func() bool {
		return strings.Contains(start(l.t, l.on(head, conf, "sinfo", "-ho", "%t")...).exits(0).stdout.String(), "idle")
	}) {
		node.fatalf("the node did not come up; slurmctld said:\n%s", &controller.stderr)
	}
	return conf
}

// serve runs `rankwire serve` on the head, and returns the variables that lead to it.
func (l *lab) serve() []string {
	return serveOn(l.t, l.on(head), "10.77.0.100:0")
}
