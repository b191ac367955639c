package compose

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/dotenv"
	"github.com/compose-spec/compose-go/v2/template"
	"github.com/compose-spec/compose-go/v2/types"
	"go.yaml.in/yaml/v4"
)

// MaxFileBytes bounds a Compose file. The data source's page states it.
const MaxFileBytes = 8 << 20

// sources are the files that Compose reads whichever service it runs. The library does not say which it has read.
type sources struct {
	// given are those of the argument, read adds those of `include` and `extends`, and dotEnvs holds their variables.
	given, read, dotEnvs []string
	definedIn            map[string][]string
	// usesHome is set if a path may begin with "~", which the library expands in an included file.
	usesHome bool
	visited  map[visit]bool
}

type visit struct {
	name, dir string
	extended  bool
}

// outline is the part of a Compose file that leads to others.
type outline struct {
	Include  []yaml.Node `yaml:"include"`
	Services map[string]struct {
		Extends yaml.Node `yaml:"extends"`
	} `yaml:"services"`
}

// scope is what the paths in a file are read with.
type scope struct {
	dir       string
	variables types.Mapping
	// extended is set in a file whose services are only extended.
	extended bool
}

func (p *Project) findSources(variables types.Mapping) error {
	p.definedIn, p.visited = map[string][]string{}, map[visit]bool{}
	if isFile(p.local(".env")) {
		p.dotEnvs = []string{".env"}
	}
	dir, err := filepath.Abs(p.dir)
	if err != nil {
		return err
	}
	for _, file := range p.source.Files {
		absolute, _ := filepath.Abs(file) // It has just worked.
		name, err := filepath.Rel(dir, absolute)
		if err != nil {
			return err
		}
		p.given = append(p.given, filepath.ToSlash(name))
	}
	for _, name := range p.given {
		if err := p.follow(name, scope{dir: ".", variables: variables}); err != nil {
			return err
		}
	}
	return nil
}

// follow leaves all mistakes to the library, but for a file that is not the project's.
func (p *Project) follow(name string, in scope) error {
	this := visit{name, in.dir, in.extended}
	if p.visited[this] {
		return nil
	}
	p.visited[this], p.read = true, append(p.read, name)
	text, err := readBounded(p.local(name))
	if err != nil {
		return err
	}
	p.usesHome = p.usesHome || bytes.ContainsRune(text, '~') || bytes.Contains(text, []byte("HOME"))
	for _, o := range outlines(text) {
		for _, service := range slices.Sorted(maps.Keys(o.Services)) {
			if !in.extended {
				p.definedIn[service] = append(p.definedIn[service], name)
			}
			var extends struct{ File string }
			if node := o.Services[service].Extends; node.Decode(&extends) != nil || extends.File == "" {
				continue
			}
			base, err := in.resolve(extends.File)
			if err != nil {
				return fmt.Errorf("%s: service %q, key extends: %w", p.local(name), service, err)
			}
			if err := p.follow(base, scope{dir: path.Dir(base), variables: in.variables, extended: true}); err != nil {
				return fmt.Errorf("%s: service %q, key extends: %w", p.local(name), service, err)
			}
		}
		for _, node := range o.Include {
			if in.extended {
				break
			}
			if err := p.include(node, in); err != nil {
				return fmt.Errorf("%s: key include: %w", p.local(name), err)
			}
		}
	}
	return nil
}

// outlines reads as much of each document as it can.
func outlines(text []byte) (all []outline) {
	var document yaml.Node
	for documents := yaml.NewDecoder(bytes.NewReader(text)); documents.Decode(&document) == nil; {
		var o outline
		_ = document.Decode(&o)
		all = append(all, o)
	}
	return all
}

func (p *Project) include(node yaml.Node, in scope) (err error) {
	var long struct {
		Path      yaml.Node `yaml:"path"`
		Directory string    `yaml:"project_directory"`
		EnvFile   yaml.Node `yaml:"env_file"`
	}
	if node.Decode(&long) != nil {
		long.Path = node
	}
	files, envFiles := oneOrMore(long.Path), slices.DeleteFunc(oneOrMore(long.EnvFile), func(name string) bool { return name == "/dev/null" })
	for _, names := range [][]string{files, envFiles} {
		for i := range names {
			if names[i], err = in.resolve(names[i]); err != nil {
				return err
			}
		}
	}
	if len(files) == 0 {
		return nil
	}
	inner := scope{dir: path.Dir(files[0]), variables: in.variables.Clone()}
	if long.Directory != "" {
		if inner.dir, err = in.resolve(long.Directory); err != nil {
			return err
		}
	}
	if usual := path.Join(inner.dir, ".env"); long.EnvFile.IsZero() && isFile(p.local(usual)) {
		envFiles = []string{usual}
	}
	for _, name := range envFiles {
		more, err := dotenv.GetEnvFromFile(inner.variables, []string{p.local(name)})
		if err != nil {
			return err
		}
		inner.variables.Merge(more)
		p.dotEnvs = append(p.dotEnvs, name)
	}
	for _, name := range files {
		if err := p.follow(name, inner); err != nil {
			return err
		}
	}
	return nil
}

func oneOrMore(node yaml.Node) (names []string) {
	var one string
	if node.Decode(&one) == nil && one != "" {
		return []string{one}
	}
	_ = node.Decode(&names) // The library reports any other shape.
	return names
}

func (in scope) resolve(written string) (string, error) {
	name, err := template.Substitute(written, in.variables.Resolve)
	switch {
	case err != nil:
		return "", err
	case isRemote(name):
		return "", errors.New("a remote file is not fetched. Put a copy into the project")
	case isOnHost(name):
		return "", fmt.Errorf("%s is not a relative path, so it is none of the project's files", name)
	}
	return path.Join(in.dir, name), nil
}

func readBounded(name string) ([]byte, error) {
	info, err := os.Stat(name)
	if err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a file", name)
	}
	file, err := os.Open(name)
	if failure, named := errors.AsType[*fs.PathError](err); named {
		return nil, fmt.Errorf("%s cannot be read: %w", name, failure.Err)
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, MaxFileBytes+1))
	if len(text) > MaxFileBytes {
		return nil, fmt.Errorf("%s has more than %d bytes, which is the limit", name, MaxFileBytes)
	}
	return text, err
}

// fileOf names the files that define a service, or else those that were given.
func (p *Project) fileOf(service string) string {
	var files []string
	for _, name := range p.definedIn[service] {
		files = append(files, p.local(name))
	}
	return cmp.Or(strings.Join(slices.Compact(files), ", "), strings.Join(p.source.Files, ", "))
}

// isOnHost reports whether a path names something that the host has by itself.
func isOnHost(name string) bool {
	return path.IsAbs(name) || strings.HasPrefix(name, "~") || strings.HasPrefix(name, `\\`) || len(name) > 1 && name[1] == ':'
}

func isRemote(name string) bool {
	return strings.Contains(name, "://") || strings.HasPrefix(name, "git@") || strings.HasPrefix(name, "github.com/")
}
