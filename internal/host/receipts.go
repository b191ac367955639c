package host

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
)

// A run's facts lie in its space under the hashes of their texts, and its claim names them.

const (
	factPrefix = "fact."
	// A fact up to smallFact travels with each request that needs it. A link sends a larger one only once.
	smallFact = 2 << 10
	// readsAtOnce bounds the replies that are on their way.
	readsAtOnce = 64
)

func factName(text string) string {
	return fmt.Sprintf("%s%.12x", factPrefix, sha256.Sum256([]byte(text)))
}

// sentFacts holds the large facts that a link has sent, by path. Its lock keeps them ahead of the requests that need them.
type sentFacts struct {
	mu    sync.Mutex
	paths map[string]bool
}

// forget is for when some may be gone.
func (s *sentFacts) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.paths = nil
}

// stageFact returns a fact's name, and the step that makes sure that it is there.
func (m *Machine) stageFact(ctx context.Context, l *link, space, text string) (name, step string, err error) {
	name = factName(text)
	path := space + "/" + name
	if len(text) <= smallFact {
		return name, words("c_fact", path, text), nil
	}
	l.facts.mu.Lock()
	defer l.facts.mu.Unlock()
	switch {
	case l.facts.paths[path]:
	case len(text) <= maxInlineBytes:
		_, err = l.send(ctx, "(umask 077; "+words("test -d", space)+" || "+words("mkdir -p", space)+"; "+words("c_fact", path, text)+")")
	default:
		err = m.transfer(ctx, l, spot{dir: space, name: name}, strings.NewReader(text))
	}
	if l.facts.paths == nil {
		l.facts.paths = map[string]bool{}
	}
	l.facts.paths[path] = err == nil
	return name, words("test -s", path), err
}

// Receipt is what a host has of a run.
type Receipt struct {
	// Facts is nil if one of them is missing or damaged.
	Facts []string
	// Outputs is nil unless the script has exited with 0.
	Outputs map[string]string
}

// Receipts reads those of some runs, by id. It waits for none of them, and changes nothing.
func (m *Machine) Receipts(ctx context.Context, space string, ids []string) (receipts map[string]Receipt, err error) {
	if err := checkNames(append([]string{space}, ids...)...); err != nil {
		return nil, err
	}
	err = m.withLink(ctx, func(l *link) error {
		listing, err := l.output(ctx, words("c_claims", l.space(space)))
		if err != nil {
			return err
		}
		needs, reads := map[string][]string{}, map[string]func() (string, error){}
		for _, c := range parseClaims(listing) {
			needs[c.id] = c.needs
			for _, name := range c.needs {
				if strings.HasPrefix(name, factPrefix) && sweepable.MatchString(name) {
					reads[name] = sync.OnceValues(func() (string, error) {
						answer, err := l.call(ctx, words("cat", l.space(space)+"/"+name))
						return string(answer.output), err
					})
				}
			}
		}
		found := make([]Receipt, len(ids))
		var all errgroup.Group
		all.SetLimit(readsAtOnce)
		for i, id := range ids {
			all.Go(func() (err error) {
				found[i], err = l.receipt(ctx, Action{Space: space, ID: id}, needs[id], reads)
				return err
			})
		}
		err, receipts = all.Wait(), map[string]Receipt{}
		for i, id := range ids {
			receipts[id] = found[i]
		}
		return err
	})
	return receipts, err
}

func (l *link) receipt(ctx context.Context, a Action, needs []string, reads map[string]func() (string, error)) (r Receipt, err error) {
	found, err := l.fetch(ctx, a)
	if outputs, _, malformed := parseOutputs(found.outputs); found.ending == "exited" && found.exitCode == 0 && malformed == nil {
		r.Outputs = map[string]string{}
		maps.Copy(r.Outputs, outputs)
	}
	for _, name := range needs {
		if read := reads[name]; read != nil && err == nil {
			var text string
			if text, err = read(); factName(text) != name {
				return Receipt{Outputs: r.Outputs}, err
			}
			r.Facts = append(r.Facts, text)
		}
	}
	return r, err
}
