package main

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

// A report prints a sweep's rows as they come, and everything else at the end.
type report struct {
	*settings
	out   io.Writer
	runs  []run
	ranks []rankStats
}

func newReport(s *settings, out io.Writer) *report { return &report{settings: s, out: out} }

// add takes a finished run. A lost operator is an error, unless it is one row of several.
func (r *report) add(latest run) error {
	if latest.Lost {
		latest.Advice, latest.Gradient = latest.advise(r.maxWeight), gradient{}
	} else {
		latest.Value, latest.Advice = new(latest.Result.Value), latest.caution(r.maxWeight)
	}
	if latest.Lost && !r.many() {
		return fmt.Errorf("truncation dropped the whole operator (Σ|c| = %.3g), so there is no value; %s", latest.Discarded.Abs, latest.Advice)
	}
	r.runs = append(r.runs, latest)
	if r.json || !r.many() {
		return nil
	}
	_, err := io.WriteString(r.out, r.row(latest))
	return err
}

// row returns a line of the table, with the header before the first.
func (r *report) row(latest run) string {
	var header, text strings.Builder
	column := func(title string, width int, value string) {
		width = max(width, utf8.RuneCountInString(title))
		fmt.Fprintf(&header, "%*s ", width, title)
		fmt.Fprintf(&text, "%*s ", width, value)
	}
	for _, name := range r.params.swept {
		column(name, 12, fmt.Sprintf("%.9g", latest.Params[name]))
	}
	if len(r.observables) > 1 {
		width := 0
		for _, o := range r.observables {
			width = max(width, utf8.RuneCountInString(o.label()))
		}
		column("observable", width, r.observables[latest.observable].label())
	}
	if r.eachStep {
		column("step", 4, fmt.Sprint(latest.Step))
	}
	value, change := "lost", "-"
	if !latest.Lost {
		value = tableValue(*latest.Value)
	}
	if before := r.previousThreshold(); before != nil && !before.Lost && !latest.Lost {
		change = fmt.Sprintf("%+.2e", *latest.Value-*before.Value)
	}
	column("threshold", 10, fmt.Sprintf("%.3g", latest.Threshold))
	column("value", 15, value)
	column("change", 10, change)
	column("peak terms", 13, humanize.Comma(latest.PeakTerms))
	column("lost Σ|c|", 12, fmt.Sprintf("%.3g", latest.Discarded.Abs))
	column("lost Σc²", 12, fmt.Sprintf("%.3g", latest.Discarded.Squared))
	column("seconds", 8, fmt.Sprintf("%.2f", latest.Seconds))
	if latest.Lost {
		text.WriteString(" the whole operator was dropped; " + latest.Advice)
	} else if latest.Advice != "" {
		text.WriteString(" not converged")
	}
	lines := strings.TrimRight(text.String(), " ") + "\n" + latest.Gradient.describe()
	if len(r.runs) == 1 {
		lines = strings.TrimRight(header.String(), " ") + "\n" + lines
	}
	return lines
}

// tableValue has ten decimals, unless they would hide most of a value's digits.
func tableValue(value float64) string {
	if value != 0 && math.Abs(value) < 1e-6 {
		return fmt.Sprintf("%.4e", value)
	}
	return fmt.Sprintf("%.10f", value)
}

// previousThreshold returns the run that differs from the latest only in coming
// one earlier in the list of thresholds, or nil.
func (r *report) previousThreshold() *run {
	rows, n := 1, len(r.runs)-1
	if r.eachStep {
		rows = max(r.repeat, r.model.Steps)
	}
	if n/rows%len(r.thresholds) == 0 {
		return nil
	}
	return &r.runs[n-rows]
}

// label returns an observable's name on one short line.
func (o source) label() string {
	const longest = 32
	label := []rune(strings.Join(strings.Fields(o.name), " "))
	switch {
	case len(label) <= longest:
		return string(label)
	case o.isFile:
		return "…" + string(label[len(label)-longest+1:])
	}
	return string(slices.Concat(label[:longest-1], []rune("…")))
}

func (r *report) finish() error {
	if r.json {
		var object struct {
			*run
			Runs     []run       `json:"runs,omitempty"`
			Exchange []rankStats `json:"exchange,omitempty"`
		}
		object.Exchange = r.ranks
		if r.many() {
			object.Runs = r.runs
		} else {
			object.run = &r.runs[0]
		}
		return json.NewEncoder(r.out).Encode(object)
	}
	var text strings.Builder
	if !r.many() {
		r.runs[0].describe(&text)
	}
	if r.stats {
		describeExchange(&text, r.ranks)
	}
	_, err := io.WriteString(r.out, text.String())
	return err
}

func (r run) describe(w *strings.Builder) {
	fmt.Fprintf(w, "value      %v\n", *r.Value)
	fmt.Fprintf(w, "terms      %s at the peak, %s at the end\n", humanize.Comma(r.PeakTerms), humanize.Comma(r.FinalTerms))
	bound := "bounds the error"
	if r.ErrorBound > r.Discarded.Abs {
		bound = fmt.Sprintf("the error is at most %.3g", r.ErrorBound)
	}
	fmt.Fprintf(w, "discarded  Σ|c| = %.3g (%s), Σc² = %.3g\n", r.Discarded.Abs, bound, r.Discarded.Squared)
	if r.Threshold != r.requested {
		fmt.Fprintf(w, "threshold  raised to %.3g by the budget\n", r.Threshold)
	}
	if r.Advice != "" {
		fmt.Fprintf(w, "warning    %s\n", r.Advice)
	}
	if r.ResumedAt > 0 {
		fmt.Fprintf(w, "resumed    after %d operations\n", r.ResumedAt)
	}
	fmt.Fprintf(w, "seconds    %.3f\n", r.Seconds)
	w.WriteString(r.Gradient.describe())
}

func (g gradient) describe() string {
	var text strings.Builder
	for i, value := range g.values {
		fmt.Fprintf(&text, "gradient   %s %v\n", g.names[i], value)
	}
	return text.String()
}
