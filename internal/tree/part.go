package tree

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/patternmatcher"
)

// partMark follows the directory in the path of a part. No real path has it.
const partMark = "\x00"

// Part makes the path of an upload that has only some names of a directory, each without what its patterns match.
// The names are clean and relative, and the patterns are those of a .dockerignore file.
func Part(root string, only map[string][]string) string {
	names, _ := json.Marshal(only) // Strings always fit.
	return root + partMark + string(names)
}

// Root is the file or directory that an upload's path leads to.
func Root(upload string) string {
	root, _, _ := strings.Cut(upload, partMark)
	return root
}

// CheckPatterns reports the first that is malformed.
func CheckPatterns(patterns []string) error {
	_, err := patternmatcher.New(patterns)
	return err
}

// part says which entries of a directory are read. Its keys are entries' names.
type part struct {
	rules map[string]*patternmatcher.PatternMatcher
	// ways holds what lies in each directory on the way to a given name.
	ways map[string]map[string]bool
}

// partOf returns nil for an upload that is whole.
func partOf(upload string) (*part, error) {
	_, names, is := strings.Cut(upload, partMark)
	if !is {
		return nil, nil
	}
	var only map[string][]string
	err := json.Unmarshal([]byte(names), &only)
	p := &part{rules: map[string]*patternmatcher.PatternMatcher{}, ways: map[string]map[string]bool{}}
	for name, patterns := range only {
		if p.rules[entryName(name)], err = patternmatcher.New(patterns); err != nil {
			return nil, fmt.Errorf("a pattern for %q is malformed: %w", name, err)
		}
		for ; name != "."; name = path.Dir(name) {
			dir := entryName(path.Dir(name))
			if p.ways[dir] == nil {
				p.ways[dir] = map[string]bool{}
			}
			p.ways[dir][path.Base(name)] = true
		}
	}
	return p, err
}

func entryName(name string) string { return strings.TrimSuffix("./"+name, "/.") }

// judge reports whether an entry is read, and whether something in it may be.
func (p *part) judge(name string) (wanted, mayHold bool) {
	for end := len(name); end > 0; end = strings.LastIndexByte(name[:end], '/') {
		rules := p.rules[name[:end]]
		if rules == nil {
			continue
		}
		rest := strings.TrimPrefix(name[end:], "/")
		if ignored, _ := rules.MatchesOrParentMatches(rest); rest == "" || !ignored { // New has checked the patterns.
			return true, true
		}
		// Docker looks into an ignored directory only for an exception that names it.
		mayHold = mayHold || slices.ContainsFunc(rules.Patterns(), func(pattern *patternmatcher.Pattern) bool {
			return pattern.Exclusion() && strings.HasPrefix(filepath.ToSlash(pattern.String()), rest+"/")
		})
	}
	return false, mayHold
}

// read lists a directory's entries that belong to the part. A link that is named, or on the way to a name, is followed.
func (p *part) read(t *Tree, dir Entry, room int) (found []fs.DirEntry, err error) {
	if p == nil {
		return readDir(t.Path(dir), room)
	}
	if _, listed := p.judge(dir.Name); listed {
		if found, err = readDir(t.Path(dir), room); err != nil {
			return nil, err
		}
	}
	found = slices.DeleteFunc(found, func(item fs.DirEntry) bool {
		wanted, mayHold := p.judge(dir.Name + "/" + item.Name())
		return p.ways[dir.Name][item.Name()] || !wanted && (!mayHold || !item.IsDir())
	})
	for name := range p.ways[dir.Name] {
		info, err := os.Stat(filepath.Join(t.Path(dir), name))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, cause(err))
		}
		found = append(found, fs.FileInfoToDirEntry(info))
	}
	slices.SortFunc(found, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return found, nil
}
