package exchange

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/store/record"
)

// Format is the version of the files that this release writes. The JSON names below are that format.
const Format = 1

const (
	// MaxFiles bounds the leases and notes that one assembly reads.
	MaxFiles      = 5_000
	maxLeaseBytes = 4 << 10
	// maxExportsBytes leaves room for JSON's escapes, and for the states.
	maxExportsBytes = 2 * concerto.MaxPublishedBytes
	// namedInstances is how many instances a lease names.
	namedInstances = 20
	maxDownFor     = 365 * 24 * time.Hour
)

const exportsPrefix, leasePrefix, leftPrefix = "exports+", "lease+", "left+"

// head begins every file.
type head struct {
	Format int `json:"format"`
	// Creating is the Party.Creating of a first apply whose result no state holds yet.
	Creating string `json:"creating,omitempty"`
}

type exportsFile struct {
	head
	Generation string          `json:"generation"`
	Ports      map[string]port `json:"ports"`
}

type port struct {
	State state `json:"state"`
	record.Published
	Request *request `json:"request,omitempty"`
}

type state string

const up, closing, closed, down state = "up", "closing", "closed", "down"

type request struct {
	record.Request
	// Until is in seconds since 1970, by the clock of the exchange's host.
	Until int64 `json:"until"`
}

type leaseFile struct {
	head
	Assembly  string   `json:"assembly"`
	Instances []string `json:"instances,omitempty"`
}

type leftFile struct {
	head
	// Apply counts the applies of the assembly, up to the one that steps aside.
	Apply int `json:"apply"`
}

// The errors about another party's file never quote it.
var (
	errUnreadable = errors.New("is empty, too large, or not a plain file that this account can read")
	errDamaged    = errors.New("is cut short or damaged")
	errLater      = errors.New("was written by a later release of the provider")

	dottedName = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,100}$`)
	plainName  = regexp.MustCompile(`^[A-Za-z0-9_-]{1,100}$`)
)

type file interface {
	exportsFile | leaseFile | leftFile
}

func decode[F file](content string) (f F, err error) {
	var h head
	switch {
	case content == "":
		return f, errUnreadable
	case json.Unmarshal([]byte(content), &h) != nil || h.Format < 1:
		return f, errDamaged
	case h.Format > Format:
		return f, fmt.Errorf("%w: it has format %d, and this one reads up to %d", errLater, h.Format, Format)
	case json.Unmarshal([]byte(content), &f) != nil:
		return f, errDamaged
	}
	return f, nil
}

func encode[F file](f F) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(f) // Plain data cannot fail.
	return strings.TrimSuffix(text.String(), "\n")
}

func parseExports(content string) (*exportsFile, error) {
	f, err := decode[exportsFile](content)
	if err != nil {
		return nil, err
	}
	if !plainName.MatchString(f.Generation) || f.Ports == nil {
		return nil, errDamaged
	}
	for _, name := range slices.Sorted(maps.Keys(f.Ports)) {
		if !plainName.MatchString(name) {
			return nil, errDamaged
		}
		if err := f.Ports[name].check(); err != nil {
			return nil, fmt.Errorf("%w: the export %s %w", errDamaged, name, err)
		}
	}
	return &f, nil
}

// check makes sure that a script can be given a port's data.
func (p port) check() error {
	if !slices.Contains([]state{up, closing, closed, down}, p.State) {
		return errors.New("has an unknown state")
	}
	if r := p.Request; r != nil && (r.DownFor < 0 || r.DownFor > maxDownFor || r.Cause != "" && !dottedName.MatchString(r.Cause)) {
		return errors.New("has a malformed request")
	}
	if text, _ := p.Size(); text > concerto.MaxPublishedText {
		return fmt.Errorf("has more than %d KiB of data, not counting files", concerto.MaxPublishedText>>10)
	}
	if strings.ContainsFunc(p.Address, unicode.IsControl) {
		return errors.New("has control characters in its address")
	}
	variables := map[string]bool{}
	for _, data := range []map[string]string{p.Data, p.Files} {
		for name, value := range data {
			variable := concerto.VariableName(name)
			if !plainName.MatchString(name) || variables[variable] || strings.ContainsRune(value, 0) {
				return errors.New("has data that cannot be a variable")
			}
			variables[variable] = true
		}
	}
	return nil
}

func parseLease(content string) (leaseFile, error) {
	f, err := decode[leaseFile](content)
	malformed := func(name string) bool { return !dottedName.MatchString(name) }
	if err == nil && (malformed(f.Assembly) || slices.ContainsFunc(f.Instances, malformed)) {
		err = errDamaged
	}
	if err != nil {
		return leaseFile{}, err
	}
	return f, nil
}

// LeaseFile names the lease of a generation on "assembly/export".
func LeaseFile(imported, generation string) string { return fileOf(leasePrefix, imported, generation) }

// fileOf names a lease or a note. imported is "assembly/export".
func fileOf(prefix, imported, generation string) string {
	return prefix + strings.Replace(imported, "/", "+", 1) + "+" + generation
}

// splitFile is the inverse of fileOf.
func splitFile(prefix, name string) (imported, generation string, ok bool) {
	rest, ok := strings.CutPrefix(name, prefix)
	if parts := strings.Split(rest, "+"); ok && len(parts) == 3 {
		return parts[0] + "/" + parts[1], parts[2], true
	}
	return "", "", false
}
