package guarantee

import (
	"iter"
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/rehearsal"
	"terraform-provider-concerto/internal/store/record"
)

// judgeFailures holds `after_failure` against the failure of each action, on every course.
func (j *judge) judgeFailures(claims []claim) (refusals diag.List) {
	if len(claims) == 0 {
		return nil
	}
	giveUp := func(t trial) diag.List {
		for _, c := range claims {
			refusals = append(refusals, undecided(c, "after_failure", tooLarge(t))...)
		}
		return refusals
	}
	every := func(turning) bool { return true }
	for along, t := range j.courses(every) {
		well := j.rehearse(rehearsal.Scenario{Arms: along})
		runs := len(well.Actions) + len(well.Gates)
		if len(along) == 0 {
			runs *= countCourses(t, every)
		}
		if j.rehearsals+runs*j.Size() > rehearsal.MostEffort {
			return giveUp(t)
		}
		for scenario, result := range j.failures(along, well) {
			if j.rehearsals > rehearsal.MostEffort {
				return giveUp(t)
			}
			claims = slices.DeleteFunc(claims, func(c claim) bool {
				down := j.downIn(c, result.Record)
				broken := len(c.ports)-len(down) < c.floor(c.AfterFailure)
				if broken {
					refusals = append(refusals, j.tellFailure(c, scenario, t, result, down)...)
				}
				return broken
			})
			if len(claims) == 0 {
				return refusals
			}
		}
	}
	return refusals
}

func (j *judge) rehearse(scenario rehearsal.Scenario) rehearsal.Result {
	j.rehearsals += j.Size()
	return j.Run(scenario)
}

// failures yields every way in which the apply can end if one action of a course fails. All that does not wait for that action
// goes on, so the timing matters only to the health gates beside it: each answers either before the failure, or after it.
func (j *judge) failures(along course, well rehearsal.Result) iter.Seq2[rehearsal.Scenario, rehearsal.Result] {
	return func(yield func(rehearsal.Scenario, rehearsal.Result) bool) {
		free := j.gatesBeside(along, well)
		for _, step := range well.Actions {
			var explore func(s rehearsal.Scenario, gates []int) bool
			explore = func(s rehearsal.Scenario, gates []int) bool {
				result := j.rehearse(s)
				killed := s
				killed.Kills = true
				if !yield(s, result) || result.LeavesPort && !yield(killed, j.rehearse(killed)) {
					return false
				}
				for i, gate := range gates {
					if !slices.Contains(result.Gates, gate) {
						continue
					}
					slower := s
					slower.Slow = map[int]bool{gate: true}
					maps.Copy(slower.Slow, s.Slow)
					if !explore(slower, gates[i+1:]) {
						return false
					}
				}
				return true
			}
			if !explore(rehearsal.Scenario{Fails: step, Late: true, Arms: along}, free[step]) {
				return
			}
		}
	}
}

// gatesBeside lists, by action, the gates of its instance's groups that it does not wait for.
func (j *judge) gatesBeside(along course, well rehearsal.Result) map[rehearsal.Step][]int {
	free := map[rehearsal.Step][]int{}
	for _, gate := range well.Gates {
		members := membersOf(j.Plan.GroupPlans[j.Plan.CheckpointPlans[gate].Group])
		held := j.rehearse(rehearsal.Scenario{Arms: along, Slow: map[int]bool{gate: true}})
		for _, step := range held.Actions[:held.Prompt] {
			if members[step.Instance] {
				free[step] = append(free[step], gate)
			}
		}
	}
	return free
}

func membersOf(group planner.GroupPlan) map[string]bool {
	members := map[string]bool{}
	for _, seat := range group.Seats {
		members[concerto.BaseName(seat.Before)], members[concerto.BaseName(seat.After)] = true, true
	}
	return members
}

// downIn lists the ports of a claim that are not up in the record of an apply that is over.
func (j *judge) downIn(c claim, r *record.Record) (down []*port) {
	for _, p := range c.ports {
		in, up := r.Instances[p.Instance], false
		// One that was in doubt, and that the plan leaves alone, still is.
		if in != nil && (p.upAtStart || j.changes[p.Instance] != nil || j.changes[p.Instance+concerto.Successor] != nil) {
			state := r.Serving(in)
			index, exists := r.TypeOf(in).PortIndex(concerto.Provide, p.Port)
			up = state != nil && exists && state.Active[index]
		}
		if !up {
			down = append(down, p)
		}
	}
	return down
}
