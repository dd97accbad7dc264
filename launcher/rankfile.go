package launcher

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/rankwire/rankwire/internal/jobenv"
	"github.com/rankwire/rankwire/launcher/internal/binding"
)

// Assignment places one rank by hand.
type Assignment struct {
	// Host is a host's name, or "+n0", "+n1" and so on for the job's hosts in order.
	Host string

	// Cores are the cores to bind the rank to, counted from 0 among those that the
	// job may use: "0-2,5", or "1:0-2" for cores of socket 1. Empty leaves it to BindTo.
	Cores string

	// GPU is the rank's GPU, counted from 0 among the visible ones. Nil deals it one.
	GPU *int
}

var rankLine = regexp.MustCompile(`(?i)^rank ?(\d+)=(\S+)(.*)$`)

// ParseRankfile reads a rank file in Open MPI's spelling, for [Config.Assignments].
// Each line is "rank N=HOST", and optionally slot=CORES and gpu=N. The ranks may
// come in any order, and none may be missing. # starts a comment. name is for errors.
func ParseRankfile(name string, r io.Reader) ([]Assignment, error) {
	byRank := map[int]Assignment{}
	err := scanEntries(name, r, func(entry string) error {
		rank, a, err := parseAssignment(tidy(entry))
		if err != nil {
			return err
		}
		if _, again := byRank[rank]; again {
			return fmt.Errorf("rank %d is already assigned", rank)
		}
		byRank[rank] = a
		return nil
	})
	if err != nil {
		return nil, err
	}
	all := make([]Assignment, max(1, len(byRank)))
	for rank := range all {
		a, found := byRank[rank]
		if !found {
			return nil, fmt.Errorf("%s: rank %d is missing", name, rank)
		}
		all[rank] = a
	}
	return all, nil
}

func parseAssignment(entry string) (rank int, a Assignment, err error) {
	match := rankLine.FindStringSubmatch(strings.NewReplacer(", ", ",", " ,", ",").Replace(entry))
	if match == nil {
		return 0, a, errors.New("want rank N=HOST, and optionally slot=CORES and gpu=N")
	}
	rank, err = strconv.Atoi(match[1])
	if err != nil || rank >= jobenv.MaxSize {
		return 0, a, fmt.Errorf("a job has at most %d ranks", jobenv.MaxSize)
	}
	a.Host = match[2]
	for field := range strings.FieldsSeq(strings.ToLower(match[3])) {
		key, value, _ := strings.Cut(field, "=")
		device, notNumber := strconv.Atoi(value)
		switch {
		case (key == "slot" || key == "slots") && value != "" && a.Cores == "":
			a.Cores = value
		case key == "gpu" && notNumber == nil && device >= 0 && a.GPU == nil:
			a.GPU = &device
		default:
			return 0, a, fmt.Errorf("setting %q: want slot=CORES or gpu=N, once each", field)
		}
	}
	if _, relative := a.hostIndex(); !relative {
		if err := (Host{Name: a.Host}).check(); err != nil {
			return 0, a, err
		}
	}
	_, err = binding.ParseCoreList(a.Cores)
	return rank, a, err
}

// hostIndex reads a host such as "+n1".
func (a Assignment) hostIndex() (index int, relative bool) {
	digits, found := strings.CutPrefix(strings.ToLower(a.Host), "+n")
	n, err := strconv.ParseUint(digits, 10, 31)
	return int(n), found && err == nil
}
