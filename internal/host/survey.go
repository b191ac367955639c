package host

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/phrase"
)

// Survey is what to find out about an assembly, all in one request. Without an owner it creates nothing.
type Survey struct {
	// Owner, if set, first locks Assembly: other owners then fail with ErrBusy. The lock lasts until the pool closes,
	// its shell dies or its lease runs out. A reconnect takes it again, and fails if another owner came between.
	Assembly, Owner string
	// Markers names the markers to read, and Space, if set, the space whose runs to list.
	Markers []string
	Space   string
}

// Sighting is the answer to a survey.
type Sighting struct {
	// Markers has "" for one that is not there.
	Markers map[string]string
	// Runs holds the claimed run ids, sorted.
	Runs []string
}

// Foresee lets the next log-in carry a survey, which saves a round trip. Its answer serves the next survey, if that is the same.
func (m *Machine) Foresee(s Survey) {
	if s.check() == nil {
		m.foreseen.Store(&s)
	}
}

// Survey asks the machine.
func (m *Machine) Survey(ctx context.Context, s Survey) (seen Sighting, err error) {
	if err := s.check(); err != nil {
		return Sighting{}, err
	}
	m.foreseen.Store(nil)
	err = m.withLink(ctx, func(l *link) error {
		answer, err := m.askSurvey(ctx, l, s)
		if err != nil {
			return err
		}
		if s.Owner != "" {
			m.mu.Lock()
			m.locks[s.lock()] = true
			m.mu.Unlock()
			// The link that follows a lost one may have been opened without the lock.
			if l.life.Err() != nil {
				return l.lost()
			}
		}
		seen, err = s.read(string(answer.output), l.nonce)
		return err
	})
	return seen, err
}

func (m *Machine) askSurvey(ctx context.Context, l *link, s Survey) (answer reply, err error) {
	l.mu.Lock()
	foreseen := l.foreseen == m.surveyCommand(s)
	l.foreseen = ""
	l.mu.Unlock()
	if foreseen {
		defer l.watchdog().Stop()
		answer, err = l.await(ctx, l.surveyed)
	} else {
		answer, err = l.call(ctx, m.surveyCommand(s))
	}
	if err == nil && answer.status == statusNo {
		if err := m.takeLock(ctx, l, s.lock()); err != nil {
			return reply{}, err
		}
		answer, err = l.call(ctx, m.surveyCommand(Survey{Markers: s.Markers, Space: s.Space}))
	}
	if err != nil {
		return reply{}, err
	}
	return answer, l.failure(ctx, answer)
}

func (s Survey) check() error {
	if s.Space == "" {
		return nil
	}
	return checkNames(s.Space)
}

func (s Survey) lock() lockName { return lockName{encodeName(s.Assembly), encodeName(s.Owner)} }

func (m *Machine) surveyCommand(s Survey) string {
	steps := []string{":"}
	if s.Owner != "" {
		steps[0] = m.lockCommand(s.lock())
	}
	for _, name := range s.Markers {
		steps = append(steps, "c_marker "+encodeName(name))
	}
	steps = append(steps, `echo "$c_nonce"`)
	if s.Space != "" {
		steps = append(steps, fmt.Sprintf(`c_claims "$c_root"/spaces/%s`, phrase.ShellWord(s.Space)))
	}
	return strings.Join(steps, " && ")
}

func (s Survey) read(output, nonce string) (Sighting, error) {
	parts := strings.Split(output, nonce+"\n")
	if len(parts) != len(s.Markers)+2 {
		return Sighting{}, errors.New("the assembly's marker cannot be read")
	}
	seen := Sighting{Markers: map[string]string{}}
	for i, name := range s.Markers {
		seen.Markers[name] = strings.TrimSuffix(parts[i+1], "\n")
	}
	for _, c := range parseClaims(parts[len(parts)-1]) {
		seen.Runs = append(seen.Runs, c.id)
	}
	slices.Sort(seen.Runs)
	return seen, nil
}
