package placement

import (
	"maps"
	"slices"
	"time"
)

// Watch is what is known of silent hosts, and how to take it.
type Watch struct {
	Unreachable []string
	LostAfter   time.Duration
	// MaxLost gives how many of so many hosts may be silent before the network is suspected.
	MaxLost func(hosts int) int
}

// Memory is what a placement keeps between applies.
type Memory struct {
	Solution
	// Lost is sorted.
	Lost []string
	// SilentSince holds the hosts that are on their way to being lost. A zero time begins with the apply that stores it.
	SilentSince map[string]time.Time
}

// Silence is the hosts that do not answer, among all that should.
type Silence struct {
	Hosts       []string
	Of, MaxLost int
}

// Suspect reports whether so many are silent that the fault is more likely the network's.
func (s Silence) Suspect() bool { return len(s.Hosts) > s.MaxLost }

// Decide goes on from the last placement. It solves again only if the problem was edited or an instance's host
// is lost, since another search could find a gain at any time, and a steady system would never come to rest.
func (w Watch) Decide(p Problem, prior Memory, edited bool, now time.Time) (Memory, Silence, error) {
	p.States, p.Instances = maps.Collect(maps.All(p.States)), slices.Clone(p.Instances)
	watched := map[string]bool{}
	for _, h := range p.Hosts {
		watched[h.Name] = true
	}
	for name := range prior.Machines {
		watched[name] = true
	}
	next, silence := w.watch(p.States, watched, prior, now)
	for _, name := range w.Unreachable {
		p.States[name] = max(p.States[name], Silent)
	}
	for _, name := range next.Lost {
		p.States[name] = Lost
	}
	stranded := false
	for k := range p.Instances {
		instance := &p.Instances[k]
		if host, placed := prior.Assignment[instance.Name]; placed {
			// A host that has left `hosts` must not pass for a machine of a type with a like name.
			if instance.CurrentHost = host; !watched[host] && p.typeOf(host) != nil {
				p.States[host] = Lost
			}
		}
		if p.States[instance.CurrentHost].emptied() {
			stranded = true
		} else if !edited {
			// A loss is no occasion to save money by moving others.
			instance.MoveCost = nil
		}
	}
	var err error
	if p.Frozen = silence.Suspect(); edited || stranded {
		next.Solution, err = Solve(p)
	}
	return next, silence, err
}

// watch finds which hosts are lost by now, and which are only silent.
func (w Watch) watch(states map[string]State, watched map[string]bool, prior Memory, now time.Time) (Memory, Silence) {
	next, silence := Memory{Solution: prior.Solution, SilentSince: map[string]time.Time{}}, Silence{}
	unreachable := slices.Compact(slices.Sorted(slices.Values(w.Unreachable)))
	for _, name := range slices.Sorted(maps.Keys(watched)) {
		// An operator who declares a host lost has settled why it is silent.
		if states[name] == Lost {
			continue
		}
		if silence.Of++; slices.Contains(unreachable, name) {
			silence.Hosts = append(silence.Hosts, name)
		}
	}
	silence.MaxLost = w.MaxLost(silence.Of)
	for _, name := range unreachable {
		since := prior.SilentSince[name]
		switch {
		case slices.Contains(prior.Lost, name):
			next.Lost = append(next.Lost, name)
		case !watched[name] || silence.Suspect():
			// Time spent behind a broken network does not count, or the host that comes back last would be lost at once.
		case w.LostAfter == 0 || !since.IsZero() && now.Sub(since) >= w.LostAfter:
			next.Lost = append(next.Lost, name)
		default:
			next.SilentSince[name] = since
		}
	}
	return next, silence
}
