package record

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
)

// State is where an instance's tokens are in a type's net. A token whose
// action failed or is not collected yet counts as before its transition.
func (in *Instance) State(t *concerto.Type) (*concerto.State, error) {
	resting, err := t.Resting(in.Places)
	if err != nil {
		return nil, err
	}
	if in.Progress == nil && len(resting.Spots) > 0 {
		return resting, nil
	}
	spots := slices.Clone(resting.Spots)
	if in.Progress != nil {
		for _, token := range in.Progress.Tokens {
			i, ok := t.TransitionIndex(token.Transition)
			if !ok || t.Transitions[i].Behavior != in.Progress.Behavior {
				return nil, fmt.Errorf("behavior %s of type %s has no transition %q", in.Progress.Behavior, t.Name, token.Transition)
			}
			spot := t.BeforeSpot(i)
			if token.State == Done {
				arm := slices.Index(t.Transitions[i].To, token.To)
				if arm < 0 {
					return nil, fmt.Errorf("transition %s of type %s does not lead to %q", token.Transition, t.Name, token.To)
				}
				spot = t.AfterSpot(i, arm)
			}
			spots = append(spots, spot)
		}
	}
	if len(spots) == 0 {
		return nil, errors.New("it has no token")
	}
	return t.StateOf(spots...), nil
}

// TokenAt finds the token at a transition.
func (p *Progress) TokenAt(transition string) *Token {
	for i := range p.Tokens {
		if p.Tokens[i].Transition == transition {
			return &p.Tokens[i]
		}
	}
	return nil
}

// Has reports whether some token is in a state.
func (p *Progress) Has(state TokenState) bool {
	return p != nil && slices.ContainsFunc(p.Tokens, func(t Token) bool { return t.State == state })
}

// Succeed records that a token's action ended well: what it was given is now in effect.
func (in *Instance) Succeed(token *Token, to string, outputs map[string]string) {
	for name, value := range token.Params {
		param, declared := in.Params[name]
		if !declared {
			continue
		}
		wanted := param.Wanted()
		if !value.SameSecret(param.Value) || value.Edition >= param.Newest {
			param.Newest = 0
		}
		param = Param{Value: value, Path: param.Path, Newest: param.Newest}
		if wanted != value {
			param.Next = &wanted
		}
		in.Params[name] = param
	}
	for port, read := range token.Reads {
		in.See(port, read)
	}
	in.Wrote(token.Files)
	if len(outputs) > 0 {
		in.Outputs = orEmpty(in.Outputs)
		maps.Copy(in.Outputs, outputs)
	}
	in.Progress.Finished = append(in.Progress.Finished, Ending{token.Transition, to})
	*token = Token{Transition: token.Transition, State: Done, To: to}
}

// Reset readies a failed token for another attempt: it queues the undo, if
// any, and distrusts what the attempt may have half applied.
func (in *Instance) Reset(token *Token, undo string) {
	if _, queued := in.attemptOf(undo, token.Transition); undo != "" && !queued && !token.Undone {
		in.Attempted = orEmpty(in.Attempted)
		in.Attempted[attemptKey(undo, in.queued(undo))] = *token
		in.Undo = append(slices.Clone(in.Undo), undo)
	}
	for name := range token.Params {
		in.DistrustParam(name)
	}
	for port := range token.Reads {
		in.DistrustPort(port)
	}
	*token = Token{Transition: token.Transition, State: Waiting}
}

// DistrustParam makes a parameter count as not applied, whatever its value.
func (in *Instance) DistrustParam(name string) {
	if param, ok := in.Params[name]; ok {
		param.Dirty = true
		in.Params[name] = param
	}
}

// DistrustPort makes what was read from a use port count as not taken up.
func (in *Instance) DistrustPort(name string) {
	if use, ok := in.Uses[name]; ok {
		use.Dirty = true
		in.Uses[name] = use
	}
}

// Settle notes that an instance is deployed, so that all its first values are in effect.
func (in *Instance) Settle() {
	in.FirstDeployment, in.Returning = false, false
	for name, param := range in.Params {
		if param.Fresh {
			param.Fresh = false
			in.Params[name] = param
		}
	}
}

// See records what an instance has read from a use port.
func (in *Instance) See(port string, read []Binding) {
	if use, connected := in.Uses[port]; connected {
		in.rememberRead(use.Read, read)
		use.Entered, use.Read, use.Dirty = true, read, false
		in.Uses[port] = use
	}
}

// Address is what an instance's actions and users see as its host's address.
func (r *Record) Address(in *Instance) string {
	if in.Host == concerto.Local {
		return concerto.LocalAddress
	}
	return r.Machines[in.Host].Address
}

// Offer is what users of a provide port would read now.
func (r *Record) Offer(ref concerto.PortRef, in *Instance) Binding {
	if in.Kind == KindImport {
		return r.bindImport(ref, in)
	}
	return r.bind(ref, in, r.TypeOf(in).Def.Provides[ref.Port].Data)
}

func (r *Record) bind(ref concerto.PortRef, in *Instance, data []string) Binding {
	b := Binding{PortRef: ref, Born: in.Born, Address: r.Address(in)}
	for _, name := range data {
		b.Data = orEmpty(b.Data)
		if param, ok := in.Params[name]; ok {
			b.Data[name] = param.Value.AsData()
			continue
		}
		value := r.Keep(concerto.Value{Text: in.Outputs[name]})
		value.Masked = r.SensitiveOutput(in, name)
		b.Data[name] = value
	}
	if _, replaced := b.Data["address"]; replaced {
		b.Address = ""
	}
	return b
}

// CheckDigest identifies a check's text, so that an edit voids what it observed.
func CheckDigest(check concerto.CheckDef) string { return Digest(check.Run) }

// Whereabouts is the places to show for an instance, with drift taken into account.
func (r *Record) Whereabouts(in *Instance) []string {
	t := r.TypeOf(in)
	places := slices.Clone(in.Places)
	for i, place := range places {
		if _, drifted := in.Drift[place]; drifted {
			places[i] = t.Def.Checks[place].Fallback
		}
	}
	if in.Progress != nil {
		for _, token := range in.Progress.Tokens {
			places = append(places, t.Def.Transitions[token.Transition].From)
		}
	}
	slices.Sort(places)
	return slices.Compact(places)
}

// Finish notes that an apply has reached its target, so that the next one gets a new serial.
func (r *Record) Finish() {
	r.Open, r.Creating, r.Recovered, r.Runs = false, false, false, map[string]int{}
	for _, in := range r.Instances {
		in.Vouched = false
	}
	if r.Exchange != nil && r.Exchange.Leaving {
		r.Exchange, r.Holders = nil, nil
	}
	r.EndOperations()
	r.finishGroups()
	r.ForgetPast()
}

// MayLoseData is the rule of `protect`. A protected instance runs a destructive
// transition only in its first deployment, within one of its listed behaviors.
func (in *Instance) MayLoseData(listedBehavior bool) bool {
	return !in.Protect || in.FirstDeployment && listedBehavior
}

// AssumptionDigest identifies an assumption, which is taken once.
func AssumptionDigest(a *concerto.Assumption) string {
	return Digest(fmt.Sprintf("%q %q", a.Places, a.Trigger.Text))
}
