package host

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"terraform-provider-concerto/internal/phrase"
)

// maxListingBytes bounds what one request reads.
const maxListingBytes = 32 << 20

// ShareRequest is one round trip to a directory that several accounts share. It makes its edits in order, and then reads.
type ShareRequest struct {
	// Directory is made, if it is missing, by a request that writes. It may start with "~/".
	Directory string
	Edits     []Edit
	Reads     []Selection
}

// Edit replaces a file whole, by one line that all accounts can read. Without content, it removes the file.
type Edit struct {
	Name, Content string
	// New leaves a file that is there already as it is.
	New bool
}

// Selection is some files to read. A pattern is a name, in which "*" stands for any text.
type Selection struct {
	Patterns []string
	// More files than MaxFiles are an error. A larger one than MaxBytes is listed without content.
	MaxFiles, MaxBytes int
}

// Listing is what a request has found.
type Listing struct {
	// Now is the host's time, in whole seconds.
	Now time.Time
	// Files has no content for what is too large, is not a plain file or cannot be read. Newlines are left out.
	Files map[string]string
	// Refused says, by name, why an edit has failed.
	Refused map[string]string
}

var sharedName = regexp.MustCompile(`^[a-z][A-Za-z0-9_.+*-]{0,250}$`)

// Share runs a request. Its edits must be safe to repeat.
func (m *Machine) Share(ctx context.Context, e ShareRequest) (found Listing, err error) {
	command, err := e.command()
	if err != nil {
		return found, err
	}
	err = m.withLink(ctx, func(l *link) error {
		answer, err := l.call(ctx, command)
		if err == nil {
			found, err = e.parse(answer.output)
		}
		return err
	})
	return found, err
}

func (e ShareRequest) command() (string, error) {
	var steps strings.Builder
	create, names := "", []string{}
	for _, edit := range e.Edits {
		way := "mv -f"
		if names = append(names, edit.Name); edit.New {
			way = "ln"
		}
		if edit.Content == "" {
			fmt.Fprintln(&steps, words("c_remove", edit.Name))
			continue
		}
		create = "create"
		fmt.Fprintln(&steps, words("c_write", edit.Name, edit.Content, way))
	}
	for _, s := range e.Reads {
		// Some file systems hide a file from one scan while it is being replaced, so each pattern is there twice.
		patterns := strings.Join(s.Patterns, " ")
		fmt.Fprintln(&steps, "echo /; c_read", s.MaxFiles+1, s.MaxBytes+2, patterns, patterns)
		names = append(names, s.Patterns...)
	}
	for _, name := range names {
		if !sharedName.MatchString(name) {
			return "", fmt.Errorf("%q is not a valid name for a shared file", name)
		}
	}
	directory := phrase.ShellWord("./" + e.Directory)
	if inHome, found := strings.CutPrefix(e.Directory+"/", "~/"); found {
		directory = `"$HOME"/` + phrase.ShellWord(inHome)
	} else if strings.HasPrefix(e.Directory, "/") {
		directory = phrase.ShellWord(e.Directory)
	}
	const script = "{ date +%%s; (\n%sc_enter %s %q\n%s); echo \"=$?\"; } 2>&1 | head -c %d"
	return fmt.Sprintf(script, sharing(), directory, create, steps.String(), maxListingBytes), nil
}

// parse reads the time, the refused edits, "/" and the files for each selection, and last the status.
func (e ShareRequest) parse(output []byte) (Listing, error) {
	lines := strings.Split(strings.TrimSuffix(string(output), "\n"), "\n")
	seconds, err := strconv.ParseInt(lines[0], 10, 64)
	switch status := lines[len(lines)-1]; {
	case len(output) >= maxListingBytes:
		return Listing{}, fmt.Errorf("the files to read in %s are larger than %d MiB together", e.Directory, maxListingBytes>>20)
	case err != nil || len(lines) < 2:
		return Listing{}, errors.New("the host did not tell its time")
	case status != "=0" && status != "="+strconv.Itoa(statusNo):
		return Listing{}, fmt.Errorf("the directory %s cannot be used: %s", e.Directory, lines[1])
	}
	found := Listing{Now: time.Unix(seconds, 0), Files: map[string]string{}, Refused: map[string]string{}}
	contents, selection, count := map[string]*strings.Builder{}, -1, 0
	for _, line := range lines[1 : len(lines)-1] {
		name, text, hasText := strings.Cut(line, ":")
		switch refused, isRefusal := strings.CutPrefix(name, "!"); {
		case line == "/" && selection+1 < len(e.Reads):
			selection, count = selection+1, 0
		case selection < 0 && isRefusal:
			found.Refused[refused] = text
		case hasText && contents[name] != nil:
			contents[name].WriteString(text)
		case selection >= 0 && !hasText && sharedName.MatchString(name):
			contents[name] = &strings.Builder{}
			if count++; count > e.Reads[selection].MaxFiles {
				return Listing{}, fmt.Errorf("%s has more than %d files to read", e.Directory, count-1)
			}
		}
	}
	for name, content := range contents {
		found.Files[name] = content.String()
	}
	return found, nil
}
