//go:build linux && cluster

package integration

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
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
		t.Cleanup(func() {
			for field := range strings.FieldsSeq(start(t, "ip", "netns", "pids", l.namespace(host)).exits(0).stdout.String()) {
				_ = syscall.Kill(must(strconv.Atoi(field)), syscall.SIGKILL) // Slurm's steps leave their daemon's tree
			}
			start(t, "ip", "netns", "delete", l.namespace(host)).exits(0)
		})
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
	path := l.sshClient()
	for host := 1; host <= hosts; host++ {
		l.sshServer(host, nil)
	}
	return path
}

// sshServer starts sshd with these options, behind a prefix such as [lab.withGPUs].
func (l *lab) sshServer(host int, prefix []string, options ...string) {
	config := writeFile(l.t, filepath.Join(l.dir, fmt.Sprint("sshd", host)), strings.ReplaceAll(fmt.Sprintf(`HostKey @/host
AuthorizedKeysFile @/user.pub
StrictModes no
PidFile none
SetEnv HOME=@/home%d
`, host), "@", l.dir))
	p := l.daemon(host, slices.Concat(prefix, []string{"/usr/sbin/sshd", "-D", "-e", "-f", config}, options)...)
	p.await(&p.stderr, 1, "Server listening")
}

func (l *lab) sshClient() string {
	l.sh(head, "mkdir -p /run/sshd; cd "+l.dir+"; ssh-keygen -qt ed25519 -N '' -f host; ssh-keygen -qt ed25519 -N '' -f user")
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

// withGPUs prefixes a command with what gives it a /dev of its own, in which four
// device files stand in for GPUs. It needs the mount namespace that [lab.on] makes.
func (l *lab) withGPUs(args ...string) []string {
	const script = `mount -t tmpfs dev "$0"; cd "$0"
		cp -a /dev/null /dev/zero /dev/random /dev/urandom /dev/tty /dev/fd /dev/std* .; mkdir -m 1777 shm
		for gpu in ctl 0 1 2 3; do cp -a null nvidia$gpu; done
		mount --bind . /dev; cd /; exec "$@"`
	return append([]string{"sh", "-ec", script, l.t.TempDir()}, args...)
}

// slurm starts Slurm on a lab of two hosts, which become the nodes n1 and n2 with 32
// pretend CPUs and 4 pretend GPUs of two types each. It returns the variable that leads to it.
func (l *lab) slurm(proctrack string) string {
	hostname, _, _ := strings.Cut(must(os.Hostname()), ".")
	conf := "SLURM_CONF=" + writeFile(l.t, filepath.Join(l.dir, "slurm.conf"), strings.ReplaceAll(`ClusterName=lab
SlurmctldHost=`+hostname+`(10.77.0.100)
SlurmUser=root
AuthInfo=socket=@/munge
StateSaveLocation=@/state
SlurmdSpoolDir=@/spool-%n
SlurmctldPidFile=@/slurmctld.pid
SlurmdPidFile=@/%n.pid
ProctrackType=proctrack/`+proctrack+`
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0,bf_interval=1
MailProg=/bin/true
GresTypes=gpu
NodeName=n[1-2] NodeAddr=10.77.0.[1-2] CPUs=32 Gres=gpu:big:3,gpu:small:1
PartitionName=all Nodes=ALL Default=YES
`, "@", l.dir))
	writeFile(l.t, filepath.Join(l.dir, "gres.conf"), "Name=gpu Type=big File=/dev/nvidia[0-2]\nName=gpu Type=small File=/dev/nvidia3\n")
	writeFile(l.t, filepath.Join(l.dir, "cgroup.conf"), "CgroupPlugin=cgroup/v1\n") // unused, but slurmd would otherwise look for one
	l.sh(head, "cd "+l.dir+"; mkdir state spool-n1 spool-n2; mungekey --create --keyfile=key")
	munged := l.daemon(head, strings.Fields(strings.ReplaceAll("munged -F -f --key-file=@/key --socket=@/munge --pid-file=@/munged.pid --seed-file=@/seed", "@", l.dir))...)
	munged.await(&munged.stderr, 1, "Created socket")
	controller := l.daemon(head, conf, "slurmctld", "-D")
	controller.await(&controller.stderr, 1, "Running as primary")
	var node *process
	for host := 1; host <= 2; host++ {
		node = l.daemon(host, append([]string{conf}, l.withGPUs("unshare", "--uts", "sh", "-ec", "hostname $0; exec slurmd -D", fmt.Sprint("n", host))...)...)
	}
	if !eventually(func() bool {
		return start(l.t, l.on(head, conf, "sinfo", "-h", "-t", "idle", "-o", "%D")...).exits(0).stdout.String() == "2\n"
	}) {
		node.fatalf("the nodes did not come up; slurmctld said:\n%s", &controller.stderr)
	}
	return conf
}

// serve runs `rankwire serve` on the head, and returns the variables that lead to it.
func (l *lab) serve() []string {
	return serveOn(l.t, l.on(head), "10.77.0.100:0")
}
