package main

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/docker/go-units"
	"github.com/spf13/pflag"

	"github.com/rankwire/rankwire/examples/pauli/operator"
	"github.com/rankwire/rankwire/examples/pauli/qasm"
)

// A singleValue refuses a second, different value, where pflag would keep the last.
type singleValue struct {
	pflag.Value
	first *string
}

func (v *singleValue) Set(text string) error {
	switch {
	case v.first == nil:
		v.first = &text
		return v.Value.Set(text)
	case *v.first != text:
		return fmt.Errorf("it is already given as %.40q, and takes one value", *v.first)
	}
	return nil
}

func (s *settings) setOrder(v string) error {
	s.order = map[string]operator.Order{"left": operator.Left, "right": operator.Right}[strings.ToLower(v)]
	if s.order == operator.Unstated {
		return errors.New("it is left or right")
	}
	return nil
}

func (s *settings) setThresholds(v string) error {
	s.thresholds = nil
	for item := range strings.SplitSeq(v, ",") {
		threshold, err := qasm.Evaluate(item)
		if err != nil || threshold < 0 {
			return fmt.Errorf("%.40q is not a threshold: give 0 or more, such as 1e-4 or 2^-14", item)
		}
		s.thresholds = append(s.thresholds, threshold)
	}
	return nil
}

func (s *settings) setThreshold(v string) error {
	if strings.Contains(v, ",") {
		return errors.New("it takes one number; --sweep takes a list")
	}
	return s.setThresholds(v)
}

func (s *settings) setMaxTerms(v string) error {
	n, err := strconv.ParseFloat(v, 64)
	if err != nil || n != math.Trunc(n) || n < 1 || n > 1e18 {
		return errors.New("give a whole number from 1 up, such as 5000000 or 5e6")
	}
	s.run.MaxTerms = int64(n)
	return nil
}

func setBytes(target *int64) func(string) error {
	return func(v string) error {
		n, err := units.RAMInBytes(v)
		if err != nil || n < 1 || n == math.MaxInt64 || strings.Contains(v, ",") {
			return errors.New("give a size such as 65536, 64KiB or 8G")
		}
		*target = n
		return nil
	}
}
