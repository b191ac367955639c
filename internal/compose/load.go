package compose

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/compose-spec/compose-go/v2/consts"
	"github.com/compose-spec/compose-go/v2/dotenv"
	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/template"
	"github.com/compose-spec/compose-go/v2/types"
	"github.com/sirupsen/logrus"

	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/phrase"
)

// Project is a Compose project as it was read. Its paths are relative to its directory, so nothing depends on where that is.
type Project struct {
	source Source
	// dir is that of the first file.
	dir   string
	model *types.Project
	sources
	// unset holds the variables that the files read without a default, and that have no value.
	unset map[string]bool
}

var prepareLibrary = sync.OnceFunc(func() {
	logrus.SetOutput(io.Discard)
	dotenv.RegisterFormat("raw", readRawEnvFile)
})

// Load reads a project's files, and nothing else.
func Load(ctx context.Context, source Source) (*Project, diag.List) {
	prepareLibrary()
	p := &Project{source: source, dir: filepath.Dir(source.Files[0]), unset: map[string]bool{}}
	if err := p.load(ctx); err != nil {
		return nil, diag.Of(diag.Invalid, "The Compose project cannot be read", p.explain(err))
	}
	if len(p.unset) == 0 {
		return p, nil
	}
	return p, diag.Warn("A Compose variable is not set", fmt.Sprintf(
		"%s reads %s, which it will find empty. Give a value in .env, `environment` or `secrets`; Terraform's own environment is not read.",
		p.fileOf(""), phrase.Some(slices.Sorted(maps.Keys(p.unset)))))
}

// Services names those that the profiles enable.
func (p *Project) Services() []string { return p.model.ServiceNames() }

// Disabled names the others.
func (p *Project) Disabled() []string { return p.model.DisabledServiceNames() }

func (p *Project) load(ctx context.Context) (err error) {
	variables, err := p.readVariables()
	if err != nil {
		return err
	}
	if err := p.findSources(variables); err != nil {
		return err
	}
	details := types.ConfigDetails{Environment: variables}
	if details.WorkingDir, err = filepath.Abs(p.dir); err != nil {
		return err
	}
	for _, file := range p.given {
		details.ConfigFiles = append(details.ConfigFiles, types.ConfigFile{Filename: filepath.Join(details.WorkingDir, file)})
	}
	// The library takes the shape of some keys for granted before it has validated them.
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("a key has a value of the wrong kind (%v)", fault)
		}
	}()
	p.model, err = loader.LoadWithContext(ctx, details, func(o *loader.Options) {
		name := variables[consts.ComposeProjectName]
		o.SetProjectName(cmp.Or(name, loader.NormalizeProjectName(p.source.Name)), name != "")
		o.ResolvePaths, o.SkipResolveEnvironment, o.SkipResolveLabels = false, true, true
		o.Interpolate.Substitute = p.substitute
		if o.Profiles = p.source.Profiles; len(o.Profiles) == 0 {
			o.Profiles = strings.Split(strings.ReplaceAll(variables[consts.ComposeProfiles], " ", ""), ",")
		}
	})
	switch {
	case err != nil:
		return err
	case len(p.model.Jobs) > 0:
		return fmt.Errorf("key jobs: only services can be deployed")
	case len(p.model.Services) == 0:
		return fmt.Errorf("no service is enabled; see `profiles`")
	case strings.Contains(p.model.Name, placeholderPrefix):
		return fmt.Errorf("key name: it cannot come from a secret")
	}
	return p.model.CheckContainerNameUnicity()
}

// readVariables gives the arguments the place that the shell's environment has for Compose.
func (p *Project) readVariables() (types.Mapping, error) {
	variables := types.Mapping{}
	maps.Copy(variables, p.source.Environment)
	for name := range p.source.Secrets {
		variables[name] = placeholder(name)
	}
	// These two are the host's, and are often part of a mount's path.
	variables.Merge(types.Mapping{"PWD": ".", "HOME": "~"})
	if !isFile(p.local(".env")) {
		return variables, nil
	}
	more, err := dotenv.GetEnvFromFile(variables, []string{p.local(".env")})
	return variables.Merge(more), err
}

const placeholderPrefix = "concertosecret"

// placeholder stands for a secret, here and for the services that do not read it. It fits into names, paths and URLs.
func placeholder(variable string) string {
	return fmt.Sprintf("%s%.6x", placeholderPrefix, sha256.Sum256([]byte(variable)))
}

var plainVariable = regexp.MustCompile(`\$\$|\$(\w+)|\$\{(\w+)(\}|:?-.*)`)

func (p *Project) substitute(text string, lookup template.Mapping) (string, error) {
	for _, match := range plainVariable.FindAllStringSubmatch(text, -1) {
		name := match[1] + match[2]
		_, set := lookup(name)
		if !set && name != "" && len(match[3]) < 2 && (name[0] < '0' || name[0] > '9') {
			p.unset[name] = true
		}
	}
	return template.Substitute(text, lookup)
}

// readRawEnvFile reads the format that Compose adds to the library's own.
func readRawEnvFile(from io.Reader, _ string, into map[string]string, lookup func(string) (string, bool)) error {
	lines := bufio.NewScanner(from)
	for lines.Scan() {
		name, value, given := strings.Cut(strings.TrimLeft(lines.Text(), " \t"), "=")
		if !given {
			value, given = lookup(name)
		}
		if given && !strings.HasPrefix(name, "#") {
			into[name] = value
		}
	}
	return lines.Err()
}

var (
	envFileError = regexp.MustCompile(`(?s)^.*?failed to read (.+?): (?:(line \d+)|(required variable \w+ is missing a value))?.*$`)
	serviceError = regexp.MustCompile(`services\.([\w-]+)|service "([^"]+)"`)
)

// explain words one of the library's errors. Those quote the line of an env file that is at fault, or a value with a stray "$".
func (p *Project) explain(err error) string {
	text := err.Error()
	if absolute, err := filepath.Abs(p.dir); err == nil {
		text = strings.ReplaceAll(text, absolute+string(filepath.Separator), strings.TrimSuffix(filepath.Join(p.dir, "x"), "x"))
	}
	if match := envFileError.FindStringSubmatch(text); match != nil {
		if match[3] != "" {
			return match[1] + ": " + match[3] + "."
		}
		return fmt.Sprintf("%s: %s cannot be read as NAME=value. Look for an open quote, a space in a name or a stray \"$\".", match[1], cmp.Or(match[2], "a line"))
	}
	if before, _, quotes := strings.Cut(text, "with another $.\n"); quotes {
		text = before + "with another $"
	}
	text = strings.Replace(text, " false schema", " is not a key that Compose knows", 1)
	for variable := range p.source.Secrets {
		text = strings.ReplaceAll(text, placeholder(variable), "(the secret "+variable+", whose value a plan does not read)")
	}
	file := p.fileOf("")
	if match := serviceError.FindStringSubmatch(text); match != nil {
		file = p.fileOf(match[1] + match[2])
	}
	if !slices.ContainsFunc(p.read, func(name string) bool { return strings.Contains(text, p.local(name)) }) {
		text = file + ": " + text
	}
	return strings.TrimSuffix(text, ".") + "."
}

// local is where a path of the project lies on this machine.
func (p *Project) local(name string) string { return filepath.Join(p.dir, filepath.FromSlash(name)) }

func isFile(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.Mode().IsRegular()
}
