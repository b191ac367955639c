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
	return m.withLink(ctx, func(l *link) error { return m.sweep(ctx, l, space, files, keep) })
}

var sweepable = regexp.MustCompile(`^(work|upload|fact)\.[a-z0-9]+$`)

// sweep removes some files, and then what no claim needs. It looks at the space in the round trip of the last removal.
func (m *Machine) sweep(ctx context.Context, l *link, space string, files, keep []string) error {
	l.clearWorkDirs()
	defer l.facts.forget()
	ended := m.startsEnded.Load()
	look := l.inSpace(space, `printf '%s\n' work.* upload.* fact.*`) + " && echo " + l.nonce + " && " + words("c_claims", l.space(space))
	answer, err := l.remove(ctx, space, files, look)
	// A run that was starting meanwhile may have had files but no claim, so the removal is left to the next sweep.
	if err != nil || m.startsBegun.Load() != ended {
		return err
	}
	listing, claims, _ := strings.Cut(answer, l.nonce+"\n")
	needed := map[string]bool{}
	for _, hash := range keep {
		needed["upload."+hash] = true
	}
	for _, c := range parseClaims(claims) {
		for _, entry := range c.needs {
			needed[entry] = true
		}
	}
	unneeded := slices.DeleteFunc(strings.Fields(listing), func(entry string) bool { return needed[entry] || !sweepable.MatchString(entry) })
	if len(unneeded) > 0 {
		_, err = l.remove(ctx, space, unneeded, ":")
	}
	return err
}

// remove takes entries out of a space, and then runs a command, whose output it returns.
func (l *link) remove(ctx context.Context, space string, entries []string, then string) (string, error) {
	var request strings.Builder
	for batch := range slices.Chunk(entries, 400) {
		request.WriteString(l.inSpace(space, words("rm -rf --", batch...)) + " &&\n")
	}
	return l.output(ctx, request.String()+then)
}

// inSpace runs a command in a space's directory, if there is one.
func (l *link) inSpace(space, command string) string {
	dir := phrase.ShellWord(l.space(space))
	return "{ [ ! -d " + dir + " ] || (cd " + dir + " && " + command + "); }"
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
