package compose

import (
	"archive/zip"
	"maps"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"
	"github.com/moby/patternmatcher/ignorefile"
)

// builderOf finds the service whose build gives a service its image. Those that name one image share the first build of it.
func (pl *planning) builderOf(s types.ServiceConfig) string {
	image := func(s types.ServiceConfig) string {
		if s.Image == "" {
			return pl.model.Name + "-" + s.Name
		}
		return strings.TrimSuffix(s.Image, ":latest")
	}
	for _, name := range pl.Services() {
		other := pl.model.Services[name]
		if other.Build != nil && image(other) == image(s) && (s.Build == nil || reflect.DeepEqual(other.Build, s.Build)) {
			return name
		}
	}
	return ""
}

// buildsFor lists a service, and those whose images are contexts of its build.
func (pl *planning) buildsFor(builder string) []string {
	names := []string{builder}
	for i := 0; i < len(names); i++ {
		for _, context := range slices.Sorted(maps.Values(pl.model.Services[names[i]].Build.AdditionalContexts)) {
			name, is := strings.CutPrefix(context, types.ServicePrefix)
			if is && pl.model.Services[name].Build != nil && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

func (f finder) addBuild(build *types.BuildConfig) {
	need := func(key, written string) (name string) {
		if isRemote(written) || strings.HasPrefix(written, types.ServicePrefix) {
			return ""
		}
		name, own := f.own(key, written)
		if !own || f.stat(key, name, true) == nil {
			return ""
		}
		f.built[name] = nil
		return name
	}
	for _, context := range slices.Sorted(maps.Values(build.AdditionalContexts)) {
		if name := need("build.additional_contexts", context); name != "" {
			f.ignore(name, path.Join(name, ".dockerignore"))
		}
	}
	for _, secret := range build.Secrets {
		need("build.secrets", f.model.Secrets[secret.Source].File)
	}
	for _, key := range build.SSH {
		need("build.ssh", key.Path)
	}
	context := need("build.context", build.Context)
	if context == "" {
		return
	}
	rules := path.Join(context, ".dockerignore")
	if build.DockerfileInline == "" && !isOnHost(build.Dockerfile) {
		recipe := path.Join(context, build.Dockerfile)
		// Docker also takes this spelling for its default.
		if other := path.Join(context, "dockerfile"); build.Dockerfile == "Dockerfile" && !isFile(f.local(recipe)) && isFile(f.local(other)) {
			recipe = other
		}
		if need("build.dockerfile", recipe); isFile(f.local(recipe + ".dockerignore")) {
			rules = recipe + ".dockerignore"
		}
	}
	f.ignore(context, rules)
}

// ignore leaves out of a context what its rules do, and a repository's history, which would make a release of every commit.
func (f finder) ignore(context, rules string) {
	f.built[context] = []string{".git"}
	file, err := os.Open(f.local(rules))
	if err != nil {
		f.stat("build.context", rules, false)
		return
	}
	defer func() { _ = file.Close() }()
	patterns, err := ignorefile.ReadAll(file)
	if err != nil {
		f.refuse(f.service, "build.context", "%s cannot be read: %v.", f.local(rules), err)
	}
	f.built[context], f.built[rules], f.keys[rules] = append(f.built[context], patterns...), nil, "build.context"
}

// terraformFiles hold secrets, and change with every apply. A context is often the very directory that has them.
var terraformFiles = []string{"*.tf", "*.tf.json", "*.tofu", "*.tfvars", "*.tfvars.json", "*.tfplan", "*.tfstate", "*.tfstate.*", ".terraform*", ".concerto"}

// withoutTerraform adds to a directory's patterns, so that it leaves out Terraform's files if it holds its working directory.
// Of that it admits only the names that it has now, since a plan is saved there after it has hashed the upload.
func (p *Project) withoutTerraform(dir string, patterns []string) []string {
	within := func(name string) (string, bool) {
		from, _ := filepath.Abs(p.local(dir)) // The project could not have been read without a working directory.
		to, _ := filepath.Abs(name)
		relative, err := filepath.Rel(from, to)
		return escape(filepath.ToSlash(relative)), err == nil && filepath.IsLocal(relative)
	}
	var before, after []string
	if workDir, inside := within(p.source.WorkDir); inside && workDir != "." {
		after = append(after, workDir)
	}
	if here, inside := within("."); inside {
		before = append(before, path.Join(here, "*"))
		own, plans := p.listWorkingDirectory()
		for _, name := range own {
			before = append(before, "!"+path.Join(here, escape(name)))
		}
		// Naming a plan changes the next one, so that is done only where an exception could let it in.
		if slices.ContainsFunc(patterns, func(pattern string) bool { return strings.HasPrefix(pattern, "!*") }) {
			after = append(after, mapped(plans, func(name string) string { return path.Join(here, escape(name)) })...)
		}
		for _, pattern := range terraformFiles {
			after = append(after, "**/"+pattern)
		}
	}
	return slices.Concat(before, patterns, after)
}

// listWorkingDirectory names what is not Terraform's there, and the saved plans, which may have any name.
func (p *Project) listWorkingDirectory() (own, plans []string) {
	entries, _ := os.ReadDir(".") // The upload's own reading reports that.
	for _, entry := range entries {
		matches := func(pattern string) bool { is, _ := path.Match(pattern, entry.Name()); return is }
		switch {
		case entry.Name() == filepath.Clean(p.source.WorkDir), slices.ContainsFunc(terraformFiles, matches):
		case entry.Type().IsRegular() && isSavedPlan(entry.Name()):
			plans = append(plans, entry.Name())
		default:
			own = append(own, entry.Name())
		}
	}
	return own, plans
}

func isSavedPlan(name string) bool {
	archive, err := zip.OpenReader(name)
	if err != nil {
		return name == "tfplan" // An encrypted one is no archive.
	}
	defer func() { _ = archive.Close() }()
	return slices.ContainsFunc(archive.File, func(file *zip.File) bool { return file.Name == "tfplan" })
}

// escape makes a pattern that matches a name.
var escape = strings.NewReplacer("*", `\*`, "?", `\?`, "[", "[[]", "!", "[!]").Replace
