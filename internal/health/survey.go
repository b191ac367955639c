package health

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/fleet"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/store/record"
)

// lastWord is how long past the timeout a host has to report that it has ended the script.
const lastWord = 500 * time.Millisecond

// Survey asks hosts whether they answer and, with a script, for numbers.
type Survey struct {
	Hosts   map[string]concerto.Host
	Run     string
	Timeout time.Duration
}

// Readings is what a survey found. Each host is in exactly one of the three.
type Readings struct {
	Values              map[string]map[string]float64
	Unreachable, Failed []string
}

// Take asks all hosts at once. The timeout covers the log-in and the script together.
func (s Survey) Take(ctx context.Context, access fleet.Access, pins record.Pins) (Readings, diag.List) {
	targets, err := access.Targets(s.Hosts, pins)
	if err != nil {
		return Readings{}, diag.Fail("A probe names credentials that do not exist", diag.Sentence(err))
	}
	pool := access.NewPool(access.Settings)
	defer pool.Close()
	var all sync.WaitGroup
	names, deadline := slices.Sorted(maps.Keys(s.Hosts)), time.Now().Add(s.Timeout)
	values, errs := make([]map[string]float64, len(names)), make([]error, len(names))
	for i, name := range names {
		errs[i] = host.ErrUnreachable
		if s.Hosts[name].State != concerto.HostLost {
			all.Go(func() { values[i], errs[i] = s.ask(ctx, pool.Machine(targets[name]), name, deadline) })
		}
	}
	all.Wait()
	if ctx.Err() != nil {
		return Readings{}, diag.Fail("The probe was interrupted", "Nothing was changed.")
	}
	found := Readings{Values: map[string]map[string]float64{}}
	var causes []string
	for i, name := range names {
		switch {
		case errs[i] == nil:
			found.Values[name] = values[i]
		case errors.Is(errs[i], host.ErrUnreachable) && !errors.Is(errs[i], host.ErrUnfinishedLogIn):
			found.Unreachable = append(found.Unreachable, name)
		default:
			found.Failed = append(found.Failed, name)
			causes = append(causes, fmt.Sprintf("Host %s: %v.", name, errs[i]))
		}
	}
	return found, someOf("A probe has failed on some hosts", "They are in `failed`, and have no `values`.", causes)
}

// ask keeps silence apart from other errors. A host that refuses the log-in, or is slow over it, is alive, and must not be taken for lost.
func (s Survey) ask(ctx context.Context, machine fleet.Machine, name string, deadline time.Time) (map[string]float64, error) {
	reach, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	if err := machine.Probe(reach, s.Timeout); err != nil || s.Run == "" {
		return map[string]float64{}, err
	}
	ctx, cancel = context.WithDeadline(ctx, deadline.Add(lastWord))
	defer cancel()
	result, err := machine.Check(ctx, host.Action{
		Script: s.Run, Timeout: max(time.Until(deadline), time.Millisecond), Sudo: s.Hosts[name].Sudo,
		Env: map[string]string{"CONCERTO_HOST": name, "CONCERTO_ADDRESS": s.Hosts[name].Address},
	})
	switch {
	case ctx.Err() != nil || err == nil && result.Outcome == host.TimedOut:
		return nil, fmt.Errorf("the script did not end within the timeout of %s", s.Timeout)
	case err != nil:
		return nil, fmt.Errorf("the script could not be run: %s", err.Error())
	case result.Outcome != host.Succeeded:
		return nil, errors.New("the script gave no values " + lastWords(result.Summary(), result.Log))
	}
	return numbers(result.Outputs)
}

// numbers does not show a wrong value, which could be anything that the script has read.
func numbers(outputs map[string]string) (map[string]float64, error) {
	values := map[string]float64{}
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		number, err := strconv.ParseFloat(strings.TrimSpace(outputs[name]), 64)
		if err != nil || math.IsNaN(number) || math.IsInf(number, 0) {
			return nil, fmt.Errorf("the script's value for %q is not a number", name)
		}
		values[name] = number
	}
	return values, nil
}
