package main

import (
	"math"
	"strings"
	"testing"
)

var deviceJob = []string{"--circuit", twentySteps, "--observable", "Z62", "--min-abs-coeff", "1e-3", "--no-prune"}

func TestTheHostDeviceAgreesWithTheCPU(t *testing.T) {
	want := result(t, 1, deviceJob...)
	got := result(t, 3, append(deviceJob, "--device", "host", "--exchange-bytes", "16KiB", "--stats")...)
	if math.Abs(got.Value-want.Value) > 1e-14 || got.PeakTerms != want.PeakTerms || got.FinalTerms != want.FinalTerms || len(got.Exchange) != 3 {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestDeviceFailuresEndAllRanksAlike(t *testing.T) {
	for size, bytes := range map[string]string{"1MiB": "1048576", "20MiB": "20971520"} {
		_, err := command(t, 2, "--circuit", twentySteps, "--observable", "Z62", "--device", "host", "--device-memory", size)
		if err == nil || !strings.Contains(err.Error(), "no device memory") || !strings.Contains(err.Error(), bytes) {
			t.Errorf("with %s: %v", size, err)
		}
	}
	if _, err := command(t, 2, append(deviceJob, "--device", "host", "--wire", "nccl")...); err == nil {
		t.Error("NCCL ran on the host device")
	}
}
