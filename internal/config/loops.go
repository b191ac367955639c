package config

import (
	"math"
	"strconv"
	"time"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/design/placement"
	"terraform-provider-concerto/internal/design/scaler"
	"terraform-provider-concerto/internal/diag"
)

const (
	defaultProbeTimeout   = 10 * time.Second
	defaultTolerance      = 0.1
	defaultScaleDownAfter = 5 * time.Minute
	defaultLostAfter      = 2 * time.Minute
	defaultMaxLost        = "34%"
)

// Survey is the arguments of a concerto_probe.
type Survey struct {
	Hosts   map[string]concerto.Host
	Run     string
	Timeout time.Duration
}

// Probe reads the arguments of a concerto_probe.
func Probe(arguments Value) (Survey, diag.List) {
	var r Reader
	hosts := r.Root("hosts", arguments.Get("hosts"))
	c := &Catalog{hosts: map[string]concerto.Host{}, probing: true}
	c.readHosts(hosts)
	survey := Survey{Hosts: c.hosts, Timeout: r.Root("timeout", arguments.Get("timeout")).timeout(defaultProbeTimeout)}
	if run := r.Root("run", arguments.Get("run")); !run.Absent() {
		survey.Run = readScript(run)
	}
	return survey, r.Problems()
}

// Scaler reads the arguments of a concerto_scaler. wanted is nil if there is no wish, and may be absurd.
func Scaler(arguments Value) (rules scaler.Rules, wanted *float64, problems diag.List) {
	var r Reader
	root := func(name string) Node { return r.Root(name, arguments.Get(name)) }
	low, high, tolerance := root("min"), root("max"), root("tolerance")
	rules = scaler.Rules{
		Min: low.Int(0, 0, scaler.MaxSize), Max: high.Int(scaler.MaxSize, 0, scaler.MaxSize),
		Tolerance: tolerance.Number(defaultTolerance), ScaleDownAfter: root("scale_down_after").Duration(defaultScaleDownAfter),
	}
	if rules.Min > rules.Max {
		low.Errorf("No size is possible, since min is %d and max is %d. Lower min to %[2]d, or raise max to %[1]d.", rules.Min, rules.Max)
	}
	if rules.Tolerance < 0 || rules.Tolerance >= 1 {
		tolerance.Errorf("Must be from 0 to below 1, such as 0.1 for ten percent.")
	}
	if wish := arguments.Get("wanted"); wish.scalar() {
		// A number beyond the range of a float comes out infinite.
		number, err := strconv.ParseFloat(wish.Text, 64)
		if err != nil && !math.IsInf(number, 0) {
			number = math.NaN()
		}
		wanted = &number
	}
	return rules, wanted, r.Problems()
}

// Watch reads the arguments that the resource concerto_placement has beyond those of the data source.
func Watch(arguments Value) (placement.Watch, diag.List) {
	var r Reader
	limit := arguments.Get("max_lost")
	if limit.Kind == Null {
		limit = StringValue(defaultMaxLost)
	}
	maxLost := r.Root("max_lost", limit)
	maxLost.share(1)
	return placement.Watch{
		Unreachable: r.Root("unreachable", arguments.Get("unreachable")).Strings(func(Node, string) bool { return true }),
		LostAfter:   r.Root("lost_after", arguments.Get("lost_after")).Duration(defaultLostAfter),
		MaxLost:     maxLost.share,
	}, r.Problems()
}
