package config

import (
	"math"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/phrase"
)

// MaxPatterns bounds the guarantees of an assembly, and the patterns of each, since every pattern is held against every port.
const MaxPatterns = 200

// readGuarantees adds the guarantees to a target that has its instances. One with an unknown value is judged at apply.
func readGuarantees(target *concerto.Target, guarantees Node) {
	if guarantees.Absent() || !guarantees.AtMost(MaxPatterns, "guarantees") {
		return
	}
	var ports []string
	for name, in := range target.Instances {
		if t := target.Types[in.Type]; t != nil {
			for port := range t.Def.Provides {
				ports = append(ports, name+"."+port)
			}
		}
	}
	slices.Sort(ports)
	// Another mistake may be why a port is missing.
	complete := !target.Unknown.Everything && len(target.Unknown.Instances) == 0 && guarantees.reader.Problems() == nil
	for name, n := range guarantees.Entries() {
		if n.CheckName(name, true); !n.Object(guaranteeKeys...) {
			continue
		}
		g, matched := concerto.Guarantee{Name: name}, map[string]bool{}
		if patterns := n.Require("ports"); patterns.AtMost(MaxPatterns, "patterns") {
			g.Patterns = patterns.notEmpty("pattern").Set(func(at Node, pattern string) bool {
				matches, found := phrase.Pattern(pattern), false
				for _, port := range ports {
					if matches(port) {
						matched[port], found = true, true
					}
				}
				if !found && complete {
					at.NoSuch("provide port", pattern, slices.Values(ports))
				}
				return true
			})
		}
		g.AtLeast, g.AfterFailure = n.Get("at_least").quota(len(matched), len(matched)), n.Get("after_failure").quota(0, len(matched))
		if n.Known() && complete {
			target.Guarantees = append(target.Guarantees, g)
		}
	}
	slices.SortFunc(target.Guarantees, func(a, b concerto.Guarantee) int { return strings.Compare(a.Name, b.Name) })
}

// quota reads a number of some ports, or a percentage of them, which is rounded up.
func (n Node) quota(fallback, ports int) int {
	if !n.present() {
		return fallback
	}
	text, isPercentage := strings.CutSuffix(strings.TrimSpace(n.value.Text), "%")
	switch number, ok := finite(strings.TrimSpace(text)); {
	case ok && isPercentage && number >= 0 && number <= 100:
		// The margin keeps 7% of 100 from rising to 8.
		return int(math.Ceil(number*float64(ports)/100 - 1e-9))
	case ok && !isPercentage && number >= 0 && number == math.Trunc(number):
		return int(min(number, math.MaxInt32))
	}
	n.Errorf(`Must be a whole number from 0, or a percentage up to 100, such as "50%%".`)
	return 0
}
