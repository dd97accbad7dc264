package launcher

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/rankwire/rankwire/internal/jobenv"
)

// Host is a machine that can take ranks.
type Host struct {
	Name     string // a host name or an IP address, without brackets
	User     string // for ssh; optional
	Slots    int    // ranks that it takes before any host is oversubscribed; zero is one for each GPU, or else one
	MaxSlots int    // ranks that it takes at most; zero is no limit
}

// ParseHostfile reads a host file in Open MPI's or MPICH's spelling. Each line is
// [user@]host with an optional count, as host:4, host slots=4 or host cpu=4,
// and optionally max_slots=8 and user=name. A repeated host adds up, and #
// starts a comment. A bare host gets no Slots, which means one for each GPU, unless
// the file counts slots by repeating hosts. name is for errors.
func ParseHostfile(name string, r io.Reader) ([]Host, error) {
	var list hostList
	if err := scanEntries(name, r, list.parse); err != nil {
		return nil, err
	}
	if len(list.hosts) == 0 {
		return nil, fmt.Errorf("%s: no hosts", name)
	}
	return list.finish(), nil
}

// scanEntries calls parse for each line that has more than a comment, and adds the line to its error.
func scanEntries(name string, r io.Reader, parse func(entry string) error) error {
	lines := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	number := 0
	for lines.Scan() {
		for line := range strings.SplitSeq(lines.Text(), "\r") { // old Macs end lines so
			number++
			entry, _, _ := strings.Cut(line, "#")
			if tidy(entry) == "" {
				continue
			}
			if err := parse(entry); err != nil {
				return fmt.Errorf("%s:%d: %q: %w", name, number, strings.TrimSpace(line), err)
			}
		}
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("%s:%d: %w", name, number+1, err)
	}
	return nil
}

// tidy leaves one space between fields, and none around an equals sign.
func tidy(entry string) string {
	entry = strings.Join(strings.Fields(strings.TrimPrefix(entry, "\ufeff")), " ") // joined files repeat their byte order mark
	return strings.ReplaceAll(strings.ReplaceAll(entry, " =", "="), "= ", "=")
}

// ParseHosts reads a list such as "a:4,b:4" or "a,a,b".
func ParseHosts(text string) ([]Host, error) {
	var list hostList
	for entry := range strings.SplitSeq(text, ",") {
		if err := list.parse(entry); err != nil {
			return nil, fmt.Errorf("host %q: %w", entry, err)
		}
	}
	if len(list.hosts) == 0 {
		return nil, fmt.Errorf("host list %q: no hosts", text)
	}
	return list.finish(), nil
}

// A hostList merges repeated hosts, in the order of their first mention.
type hostList struct {
	hosts    []Host
	index    map[string]int
	counting bool // a bare host is repeated, so each line stands for one slot
}

func (l *hostList) finish() []Host {
	for i := range l.hosts {
		if l.counting {
			l.hosts[i].Slots = max(1, l.hosts[i].Slots)
		}
	}
	return l.hosts
}

func (l *hostList) add(h Host) error {
	if err := h.check(); err != nil {
		return err
	}
	if l.index == nil {
		l.index = map[string]int{}
	}
	key := strings.ToLower(h.Name)
	i, seen := l.index[key]
	if !seen {
		l.index[key] = len(l.hosts)
		l.hosts = append(l.hosts, h)
		return nil
	}
	old := &l.hosts[i]
	if h.User != "" && old.User != "" && h.User != old.User {
		return fmt.Errorf("the host is already listed with user %s", old.User)
	}
	l.counting = l.counting || old.Slots == 0 || h.Slots == 0
	old.User = max(old.User, h.User)
	old.Slots = max(1, old.Slots) + max(1, h.Slots)
	old.MaxSlots += h.MaxSlots
	if old.MaxSlots > 0 && old.MaxSlots < old.Slots {
		return fmt.Errorf("the host now has %d slots, but max_slots is %d", old.Slots, old.MaxSlots)
	}
	return nil
}

func (l *hostList) parse(entry string) error {
	entry = tidy(entry)
	if entry == "" {
		return nil
	}
	if before, after, found := strings.Cut(entry, ":"); found && !strings.Contains(strings.TrimSpace(before), " ") {
		entry = strings.TrimSpace(before) + ":" + strings.TrimSpace(after)
	}
	fields := strings.Fields(entry)
	var h Host
	name, count, err := splitCount(fields[0], &h.User)
	h.Name = name
	if err == nil && count != nil {
		h.Slots, err = jobenv.ParseCount(*count)
	}
	for _, field := range fields[1:] {
		if err != nil {
			break
		}
		switch key, value, _ := strings.Cut(field, "="); strings.ToLower(key) {
		case "slots", "slot", "cpu", "count":
			if h.Slots != 0 {
				return errors.New("the slots are given twice")
			}
			h.Slots, err = jobenv.ParseCount(value)
		case "max_slots", "max-slots", "maxslots":
			h.MaxSlots, err = jobenv.ParseCount(value)
		case "user", "username":
			h.User = value
		case "binding", "ifhn": // MPICH's; --bind-to and the routes decide here
		default:
			err = fmt.Errorf("unknown setting %q; want slots=N, max_slots=N or user=NAME", field)
		}
	}
	if err != nil {
		return err
	}
	if h.Slots == 0 {
		h.Slots = h.MaxSlots // as in Open MPI
	}
	return l.add(h)
}

// splitCount takes apart [user@]host[:count], where host may be an IPv6 address.
func splitCount(field string, user *string) (name string, count *string, err error) {
	if at := strings.LastIndexByte(field, '@'); at >= 0 {
		*user, field = field[:at], field[at+1:]
	}
	if inner, bracketed := strings.CutPrefix(field, "["); bracketed {
		name, rest, closed := strings.Cut(inner, "]")
		after, counted := strings.CutPrefix(rest, ":")
		if _, err := netip.ParseAddr(name); err != nil || !closed || !counted && rest != "" {
			return "", nil, errors.New("want [IPv6 address] or [IPv6 address]:count")
		}
		if counted {
			count = &after
		}
		return name, count, nil
	}
	if strings.Count(field, ":") != 1 {
		return field, nil, nil
	}
	name, after, _ := strings.Cut(field, ":")
	return name, &after, nil
}

// check refuses names that ssh could take for an option or a shell for syntax.
func (h Host) check() error {
	plain := func(text, extra string) bool {
		return !strings.HasPrefix(text, "-") && !strings.ContainsFunc(text, func(r rune) bool {
			return (r|0x20 < 'a' || r|0x20 > 'z') && (r < '0' || r > '9') && !strings.ContainsRune("._-"+extra, r)
		})
	}
	_, err := netip.ParseAddr(h.Name)
	switch {
	case h.Name == "" || !plain(h.Name, ":%") || err != nil && !plain(h.Name, ""):
		return fmt.Errorf("%q is not a host name or an IP address", h.Name)
	case !plain(h.User, "@"):
		return fmt.Errorf("%q is not a user name", h.User)
	case h.Slots < 0 || h.MaxSlots < 0:
		return errors.New("a host cannot have a negative number of slots")
	case h.MaxSlots != 0 && h.MaxSlots < h.Slots:
		return fmt.Errorf("max_slots=%d is less than its %d slots", h.MaxSlots, h.Slots)
	}
	return nil
}
