package compose

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/cli"
	"github.com/compose-spec/compose-go/v2/consts"
	"github.com/compose-spec/compose-go/v2/types"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/phrase"
)

// setup tells the scripts what to do with a release's files. The host keeps it with the release, since it fits only those.
type setup struct {
	// depth is where the project's directory lies in the upload.
	depth string
	// model are the files that every service needs, and stubs the env files of the others.
	model, stubs []string
	// synced follow the project, but for the unsynced directories in them. Only their owner may read the private ones.
	synced, unsynced, writable, private []string
	seeds, resources                    []string
}

func (pl *planning) setupOf(s types.ServiceConfig) setup {
	f := pl.files[s.Name]
	su := setup{model: set(pl.read, pl.dotEnvs), synced: set(f.env, f.synced), writable: set(f.writable)}
	for _, other := range pl.model.Services {
		for _, spec := range specsOf(&other) {
			for _, file := range spec.EnvFiles {
				if file.Required {
					su.stubs = append(su.stubs, file.Path)
				}
			}
			su.stubs = append(su.stubs, spec.LabelFiles...)
		}
	}
	su.stubs = slices.DeleteFunc(set(su.stubs), func(name string) bool {
		return isOnHost(name) || strings.ContainsAny(name, "\n\r") || slices.Contains(su.model, name) || slices.Contains(su.synced, name)
	})
	// Whichever service comes first seeds a directory, before any file of its own would make that exist.
	placed := slices.Concat(su.model, su.stubs, su.synced, f.data)
	var mounted []string
	for _, other := range pl.near(s.Name) {
		mounted = slices.Concat(mounted, other.synced, other.data)
		for _, dir := range other.seeds {
			if slices.ContainsFunc(placed, func(name string) bool { return holds(dir, name) }) {
				su.seeds = append(su.seeds, dir)
			}
		}
	}
	for _, other := range pl.files {
		for _, name := range slices.Concat(other.data, other.writable) {
			if slices.ContainsFunc(f.synced, func(dir string) bool { return dir != name && holds(dir, name) }) {
				su.unsynced = append(su.unsynced, name)
			}
		}
	}
	su.seeds, su.unsynced = set(su.seeds), set(su.unsynced)
	// One that holds another goes first.
	slices.SortStableFunc(su.seeds, func(a, b string) int { return climbs(b) - climbs(a) })
	su.private = slices.DeleteFunc(set(su.model, f.env), func(name string) bool {
		return slices.ContainsFunc(mounted, func(dir string) bool { return holds(dir, name) })
	})
	return su
}

// set cleans, sorts and joins lists of paths. The project's directory comes first.
func set(lists ...[]string) []string {
	names := slices.Concat(lists...)
	for i, name := range names {
		names[i] = path.Clean(name)
	}
	slices.SortFunc(names, func(a, b string) int {
		return strings.Compare(strings.TrimSuffix(a, "."), strings.TrimSuffix(b, "."))
	})
	return slices.Compact(names)
}

// script writes the setup as the variables and functions that shell/ expects.
func (pl *planning) script(s types.ServiceConfig, r release) string {
	f, su := pl.files[s.Name], r.setup
	var options []string
	for _, file := range pl.given {
		options = append(options, "-f", phrase.ShellWord(dotted(file)))
	}
	for _, profile := range pl.source.Profiles {
		options = append(options, "--profile", phrase.ShellWord(profile))
	}
	lines := func(names []string) string {
		return strings.Join(mapped(names, dotted), "\n")
	}
	flag := func(on bool, word string) string { return map[bool]string{true: word}[on] }
	guests := slices.DeleteFunc(pl.Services(), func(name string) bool { return namespaceKey(pl.model.Services[name], s.Name) == "" })
	isGuest := slices.ContainsFunc(pl.Services(), func(name string) bool { return namespaceKey(s, name) != "" })
	holdsFiles := func(f *serviceFiles) bool { return len(f.data)+len(f.writable) > 0 }
	var text strings.Builder
	for _, variable := range [][2]string{
		{"depth", su.depth}, {"options", strings.Join(options, " ")}, {"environment", pl.environment()}, {"settings", pl.settings()},
		{"model", lines(su.model)}, {"stubs", lines(su.stubs)}, {"synced", lines(su.synced)}, {"unsynced", lines(su.unsynced)},
		{"writable", lines(su.writable)}, {"private", lines(su.private)}, {"seeds", lines(su.seeds)}, {"resources", strings.Join(su.resources, "\n")},
		{"builder", f.builder}, {"pull", pullOf(s, f.builder != "")}, {"once", flag(pl.once[s.Name], "once")},
		{"guests", strings.Join(guests, " ")}, {"is_guest", flag(isGuest, "yes")},
		{"restarts", flag(restartOf(s) != "", "yes")}, {"holds_files", flag(slices.ContainsFunc(pl.near(s.Name), holdsFiles), "yes")},
	} {
		fmt.Fprintf(&text, "%s=%s\n", variable[0], phrase.ShellWord(variable[1]))
	}
	text.WriteString("export_secrets() { :")
	for _, variable := range slices.Sorted(maps.Keys(pl.source.Secrets)) {
		given := secretParam(variable)
		if slices.Contains(r.buildSecrets, variable) {
			given = buildParam(variable)
		}
		fmt.Fprintf(&text, `; export %s="${%s-%s}"`, variable, concerto.VariableName("PARAM_"+given), placeholder(variable))
	}
	printing := func(params []string) string {
		return `printf '%s\0'` + strings.Join(mapped(params, func(name string) string { return ` "$` + concerto.VariableName("PARAM_"+name) + `"` }), "")
	}
	fmt.Fprintf(&text, "; }\nown_secrets() { %s; }\nbuild_secrets() { %s; }", printing(mapped(r.secrets, secretParam)), printing(mapped(r.buildSecrets, buildParam)))
	return text.String()
}

// A secret in a build is a second parameter, since both the staging and the start have to apply it.
func secretParam(variable string) string { return "secret_" + variable }
func buildParam(variable string) string  { return "build_" + variable }

// pullOf is "never" for an image that must be there, and empty for one that is only built.
func pullOf(s types.ServiceConfig, built bool) string {
	switch policy := s.PullPolicy; {
	case built && (s.Image == "" || policy == "" || policy == types.PullPolicyBuild || policy == types.PullPolicyNever):
		return ""
	case policy == types.PullPolicyNever || policy == types.PullPolicyBuild:
		return "never"
	}
	return "yes"
}

// restartOf is empty for a service that the engine does not restart.
func restartOf(s types.ServiceConfig) string {
	policy := s.Restart
	if s.Deploy != nil && s.Deploy.RestartPolicy != nil {
		policy = s.Deploy.RestartPolicy.Condition
	}
	if policy == types.RestartPolicyNo || policy == "none" {
		return ""
	}
	return policy
}

// environment is the argument of that name, as the words of `env`.
func (p *Project) environment() string {
	return strings.Join(mapped(slices.Sorted(maps.Keys(p.source.Environment)), func(name string) string {
		return phrase.ShellWord(name + "=" + p.source.Environment[name])
	}), " ")
}

var dotEnvQuoter = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "\n", `\n`, "\r", `\r`)

// settings are the lines of .env with which Compose, run by hand in the project's directory, finds the same project.
func (pl *planning) settings() string {
	values := map[string]string{}
	maps.Copy(values, pl.source.Environment)
	if path.Base(pl.Directory) != pl.model.Name {
		values[consts.ComposeProjectName] = pl.model.Name
	}
	if len(pl.given) > 1 || !slices.Contains(cli.DefaultFileNames, pl.given[0]) {
		values[consts.ComposeFilePath] = strings.Join(pl.given, ":")
	}
	if len(pl.source.Profiles) > 0 {
		values[consts.ComposeProfiles] = strings.Join(pl.source.Profiles, ",")
	}
	return strings.Join(mapped(slices.Sorted(maps.Keys(values)), func(name string) string {
		return name + `="` + dotEnvQuoter.Replace(values[name]) + `"`
	}), "\n")
}

// dotted spells a path as `find` does, and so that no command takes it for an option.
func dotted(name string) string {
	if name == "." || climbs(name) > 0 {
		return name
	}
	return "./" + name
}

func mapped(texts []string, change func(string) string) []string {
	changed := make([]string, len(texts))
	for i, text := range texts {
		changed[i] = change(text)
	}
	return changed
}
