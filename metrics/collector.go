package metrics

import (
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
)

// A collector turns one kind of report into metrics.
type collector struct {
	describe, collect prometheus.CollectorFunc
}

// newCollector exports what write makes of each report that read returns. The
// metrics are described from a sample that has them all.
func newCollector[R any](prefix string, read func() R, sample R, write func(output, R)) collector {
	return collector{
		describe: func(to chan<- prometheus.Metric) { write(output{to: to, prefix: prefix}, sample) },
		collect:  func(to chan<- prometheus.Metric) { write(output{to: to, prefix: prefix}, read()) },
	}
}

func (c collector) Describe(to chan<- *prometheus.Desc) { c.describe.Describe(to) }

func (c collector) Collect(to chan<- prometheus.Metric) { c.collect(to) }

// An output is where metrics go, with the labels that they get.
type output struct {
	to             chan<- prometheus.Metric
	prefix         string
	labels, values []string
}

func (o output) with(label, value string) output {
	o.labels = append(slices.Clip(o.labels), label)
	o.values = append(slices.Clip(o.values), strings.ToValidUTF8(value, "\uFFFD"))
	return o
}

func (o output) gauge(name, help string, v float64) { o.send(prometheus.GaugeValue, name, help, v) }

func (o output) counter(name, help string, v float64) { o.send(prometheus.CounterValue, name, help, v) }

func (o output) send(kind prometheus.ValueType, name, help string, v float64) {
	o.to <- prometheus.MustNewConstMetric(prometheus.NewDesc(o.prefix+name, help, o.labels, nil), kind, v, o.values...)
}
