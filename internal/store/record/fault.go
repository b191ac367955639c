package record

import (
	"slices"

	"terraform-provider-concerto/internal/concerto"
)

// Orphan is a role whose holder was forgotten. Nobody takes it until there is evidence that it is free.
type Orphan struct {
	Claim    string `json:"claim"`
	Instance string `json:"instance"`
	// HostName and Host are where the holder was. Host is zero for `local`.
	HostName string        `json:"host_name"`
	Host     concerto.Host `json:"host"`
}

// IsLost reports whether an instance's host is lost.
func (r *Record) IsLost(in *Instance) bool { return r.Machines[in.Host].State == concerto.HostLost }

// FailedExit returns the place that an instance was leaving, if all that it has under way
// is a failed action out of a provide port. Only the check of that place can tell whether it still serves.
func (in *Instance) FailedExit(t *concerto.Type) (place string, failed bool) {
	if !in.Progress.Has(Failed) {
		return "", false
	}
	place = t.Def.Transitions[in.Progress.Tokens[0].Transition].From
	for _, token := range in.Progress.Tokens {
		if token.State != Failed && token.State != Waiting || t.Def.Transitions[token.Transition].From != place {
			return "", false
		}
	}
	now, err := in.State(t)
	before, _ := t.Resting([]string{place})
	for port, def := range t.Ports {
		if err == nil && def.Kind == concerto.Provide && before.Active[port] && !now.Active[port] {
			return place, true
		}
	}
	return "", false
}

// CheckedPlaces lists the places whose checks tell about an instance now.
func (r *Record) CheckedPlaces(in *Instance) []string {
	t := r.TypeOf(in)
	places := in.Places
	if place, failed := in.FailedExit(t); failed {
		places = []string{place}
	} else if in.Progress != nil || len(in.Undo) > 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(places), func(place string) bool { return t.Def.Checks[place].Run == "" })
}

// Observe stores the verdict of a place's check, and reports whether it is news.
func (in *Instance) Observe(t *concerto.Type, place string, healthy bool) bool {
	_, drifted := in.Drift[place]
	wasUp := in.StillUp
	if in.StillUp = healthy && in.Progress != nil; healthy {
		delete(in.Drift, place)
	} else {
		in.Drift = orEmpty(in.Drift)
		in.Drift[place] = CheckDigest(t.Def.Checks[place])
	}
	return drifted == healthy || wasUp != in.StillUp
}

// Unfree notes claims that an instance may hold, whatever its tokens say.
func (in *Instance) Unfree(claims ...string) {
	if len(claims) > 0 {
		in.Unfreed = slices.Compact(slices.Sorted(slices.Values(slices.Concat(in.Unfreed, claims))))
	}
}

// Free takes claims off Unfreed.
func (in *Instance) Free(freed func(claim string) bool) {
	if len(in.Unfreed) > 0 {
		in.Unfreed = slices.DeleteFunc(slices.Clone(in.Unfreed), freed)
	}
	if len(in.Unfreed) == 0 {
		in.FailedUndos = nil
	}
}
