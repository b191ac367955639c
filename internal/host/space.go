package host

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/phrase"
)

var validName = regexp.MustCompile(`^[A-Za-z0-9_.~+=-]{1,200}$`)

func checkNames(names ...string) error {
	for _, name := range names {
		if !validName.MatchString(name) || name == "." || name == ".." {
			return fmt.Errorf("%q is not a valid name for a run or its space", name)
		}
	}
	return nil
}

// claim is a run id, and the entries of its space that the run needs.
type claim struct {
	id    string
	needs []string
}

func parseClaims(listing string) (claims []claim) {
	for line := range strings.Lines(listing) {
		file, rest, _ := strings.Cut(line, " ")
		if id, ok := strings.CutSuffix(file, ".run"); ok {
			claims = append(claims, claim{id, strings.Fields(rest)})
		}
	}
	return claims
}

// Prune removes these runs, and the files and uploads that no other run needs. keep holds the SHA-256 of uploads that
// stay all the same.
func (m *Machine) Prune(ctx context.Context, space string, ids []string, keep ...string) error {
	if err := checkNames(append([]string{space}, ids...)...); err != nil {
		return err
	}
	var files []string
	for _, id := range ids {
		files = append(files, id+".run", id+".out")
	}
	return m.withLink(ctx, func(l *link) error {
		if err := l.remove(ctx, space, files); err != nil {
			return err
		}
		return m.sweep(ctx, l, space, keep)
	})
}

var sweepable = regexp.MustCompile(`^(work|upload|fact)\.[a-z0-9]+$`)

func (m *Machine) sweep(ctx context.Context, l *link, space string, keep []string) error {
	dir := phrase.ShellWord(l.space(space))
	listing, err := l.output(ctx, "[ ! -d "+dir+" ] || (cd "+dir+` && printf '%s\n' work.* upload.* fact.*)`)
	if err != nil {
		return err
	}
	l.clearWorkDirs()
	defer l.facts.forget()
	// A run that is still starting has files but no claim yet, so the removal is left to the next sweep.
	if m.starting.Load() > 0 {
		return nil
	}
	claims, err := l.output(ctx, words("c_claims", l.space(space)))
	if err != nil {
		return err
	}
	needed := map[string]bool{}
	for _, hash := range keep {
		needed["upload."+hash] = true
	}
	for _, c := range parseClaims(claims) {
		for _, entry := range c.needs {
			needed[entry] = true
		}
	}
	return l.remove(ctx, space, slices.DeleteFunc(strings.Fields(listing), func(entry string) bool {
		return needed[entry] || !sweepable.MatchString(entry)
	}))
}

func (l *link) remove(ctx context.Context, space string, entries []string) error {
	dir := phrase.ShellWord(l.space(space))
	for batch := range slices.Chunk(entries, 400) {
		if err := l.do(ctx, "[ ! -d "+dir+" ] || (cd "+dir+" && "+words("rm -rf --", batch...)+")"); err != nil {
			return err
		}
	}
	return nil
}

// Clear removes a space whole.
func (m *Machine) Clear(ctx context.Context, space string) error {
	if err := checkNames(space); err != nil {
		return err
	}
	return m.withLink(ctx, func(l *link) error {
		defer l.facts.forget()
		return l.do(ctx, words("rm -rf", l.space(space)))
	})
}
