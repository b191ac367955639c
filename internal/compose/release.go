package compose

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"

	"terraform-provider-concerto/internal/tree"
)

// release is one version of a service.
type release struct {
	files Upload
	setup setup
	// secrets are the variables of that kind which the service reads, and buildSecrets those on which its image depends.
	secrets, buildSecrets []string
}

// definition is all that makes a service anew when it changes. So a new field, or a new shape of one, restarts every service.
type definition struct {
	Service  types.ServiceConfig
	Networks map[string]types.NetworkConfig `json:",omitempty"`
	Volumes  map[string]types.VolumeConfig  `json:",omitempty"`
	// Objects are its secrets and configs, and Values the variables that they come from.
	Objects map[string]types.FileObjectConfig `json:",omitempty"`
	Models  map[string]types.ModelConfig      `json:",omitempty"`
	Values  map[string]string                 `json:",omitempty"`
	Image   image
	Files   map[string]string `json:",omitempty"`
	Once    bool              `json:",omitempty"`
}

type image struct {
	Name   string
	Builds []*types.BuildConfig `json:",omitempty"`
	Values map[string]string    `json:",omitempty"`
}

func (pl *planning) release(s types.ServiceConfig) release {
	f := pl.files[s.Name]
	r := release{setup: pl.setupOf(s)}
	d := pl.define(s)
	r.setup.resources = d.resources()
	for _, name := range r.setup.synced {
		if !slices.Contains(f.env, name) || slices.Contains(f.synced, name) {
			d.Files[name] = pl.sum(s.Name, name, pl.withoutTerraform(name, slices.Concat([]string{".git"}, below(name, r.setup.unsynced))), true)
		}
	}
	for name, patterns := range f.built {
		// An edit of another service is no reason to build this one.
		d.Files["build "+name] = pl.sum(s.Name, name, slices.Concat(pl.withoutTerraform(name, patterns), below(name, pl.read)), false)
	}
	whole, _ := json.Marshal(d) // It came from YAML, and has passed the library's own encoding.
	forImage, _ := json.Marshal(d.Image)
	for _, variable := range slices.Sorted(maps.Keys(pl.source.Secrets)) {
		if bytes.Contains(whole, []byte(placeholder(variable))) {
			r.secrets = append(r.secrets, variable)
		}
		if bytes.Contains(forImage, []byte(placeholder(variable))) {
			r.buildSecrets = append(r.buildSecrets, variable)
		}
	}
	if home, err := os.UserHomeDir(); err == nil && pl.usesHome && len(home) > 1 {
		whole = bytes.ReplaceAll(whole, []byte(`"`+filepath.ToSlash(home)+"/"), []byte(`"~/`))
	}
	r.files, r.setup.depth = pl.upload(f, r.setup)
	r.files.Version = fmt.Sprintf("%.10x", sha256.Sum256(whole))
	return r
}

// resources has a line for each volume and network that Compose makes: its kind, its name, and a hash of what cannot change later.
func (d definition) resources() (lines []string) {
	add := func(kind, name string, settings []byte) {
		lines = append(lines, fmt.Sprintf("%s %s %.4x", kind, name, sha256.Sum256(settings)))
	}
	for _, v := range d.Volumes {
		if !v.External {
			add("volume", v.Name, fmt.Append(nil, cmp.Or(v.Driver, "local"), v.DriverOpts))
		}
	}
	for _, n := range d.Networks {
		if !n.External {
			settings, _ := json.Marshal(n) // It came from YAML.
			add("network", n.Name, settings)
		}
	}
	slices.Sort(lines)
	return lines
}

// upload gathers what a service's host needs.
func (pl *planning) upload(f *serviceFiles, su setup) (u Upload, depth string) {
	only := maps.Clone(f.built)
	for _, name := range slices.Concat(su.model, su.synced, su.seeds) {
		only[name] = []string{".git"}
	}
	up, depth := pl.top(slices.Concat(slices.Collect(maps.Keys(only)), su.stubs))
	u = Upload{Path: filepath.ToSlash(pl.local(up)), Only: map[string][]string{}}
	for name, patterns := range only {
		if isFile(pl.local(name)) {
			u.Only[path.Join(depth, name)] = nil
		} else {
			u.Only[path.Join(depth, name)] = pl.withoutTerraform(name, patterns)
		}
	}
	return u, depth
}

// below makes patterns of the paths that lie in a directory.
func below(dir string, names []string) (patterns []string) {
	for _, name := range names {
		if relative, err := filepath.Rel(dir, name); err == nil && name != dir && holds(dir, name) {
			patterns = append(patterns, escape(filepath.ToSlash(relative)))
		}
	}
	return patterns
}

// sum hashes a file or a directory, once for all services.
func (pl *planning) sum(service, name string, patterns []string, listed bool) string {
	up, depth := pl.top([]string{name})
	part := tree.Part(pl.local(up), map[string][]string{path.Join(depth, name): patterns})
	if sum, known := pl.sums[part]; known && !listed {
		return sum
	}
	t, err := tree.Read(part)
	if err != nil {
		pl.refuse(service, pl.files[service].keys[name], "%s cannot be uploaded: %v.", pl.local(name), err)
		return ""
	}
	// The way from the top differs between checkouts.
	hash, prefix := sha256.New(), "./"+path.Join(depth, name)
	for _, e := range t.Entries {
		if listed && strings.ContainsAny(e.Name, "\\\n\r") {
			pl.refuse(service, pl.files[service].keys[name], "The name %q holds a backslash or a line break.", e.Name)
		}
		if rest, inside := strings.CutPrefix(e.Name+"/", strings.TrimSuffix(prefix, "/.")+"/"); inside {
			e.Name = rest
			fmt.Fprintln(hash, e.Line())
		}
	}
	pl.sums[part] = fmt.Sprintf("%x", hash.Sum(nil))
	return pl.sums[part]
}

func (pl *planning) define(s types.ServiceConfig) definition {
	d := definition{
		Service: pl.resolved(s), Once: pl.once[s.Name], Image: image{Name: s.Image, Values: map[string]string{}},
		Networks: map[string]types.NetworkConfig{}, Volumes: map[string]types.VolumeConfig{}, Models: map[string]types.ModelConfig{},
		Objects: map[string]types.FileObjectConfig{}, Values: map[string]string{}, Files: map[string]string{},
	}
	// These say when it runs, and not what.
	d.Service.DependsOn, d.Service.Profiles, d.Service.Develop = nil, nil, nil
	object := func(key string, o types.FileObjectConfig, values map[string]string) {
		if d.Objects[key] = o; o.Environment != "" {
			values[o.Environment] = pl.model.Environment[o.Environment]
		}
	}
	for _, spec := range specsOf(&s) {
		for name := range spec.Networks {
			d.Networks[name] = pl.model.Networks[name]
		}
		for _, volume := range spec.Volumes {
			if declared, is := pl.model.Volumes[volume.Source]; is && volume.Type == types.VolumeTypeVolume {
				d.Volumes[volume.Source] = declared
			}
		}
		for _, secret := range spec.Secrets {
			object("secret "+secret.Source, types.FileObjectConfig(pl.model.Secrets[secret.Source]), d.Values)
		}
		for _, config := range spec.Configs {
			object("config "+config.Source, types.FileObjectConfig(pl.model.Configs[config.Source]), d.Values)
		}
	}
	for name := range s.Models {
		d.Models[name] = pl.model.Models[name]
	}
	if builder := pl.files[s.Name].builder; builder != "" {
		for _, name := range pl.buildsFor(builder) {
			build := pl.model.Services[name].Build
			d.Image.Builds = append(d.Image.Builds, build)
			for _, secret := range build.Secrets {
				object("secret "+secret.Source, types.FileObjectConfig(pl.model.Secrets[secret.Source]), d.Image.Values)
			}
		}
	}
	return d
}

// resolved is a service with the values of its env files in place of their names. Those of the host keep their names.
func (pl *planning) resolved(s types.ServiceConfig) types.ServiceConfig {
	alone := types.Project{Services: types.Services{s.Name: s}, Environment: pl.model.Environment}
	var onHost []types.EnvFile
	s.PreStart = slices.Clone(s.PreStart)
	for _, spec := range specsOf(&s) {
		var envFiles []types.EnvFile
		var labelFiles []string
		for _, file := range spec.EnvFiles {
			if isOnHost(file.Path) {
				onHost = append(onHost, file)
			} else {
				file.Path = pl.local(file.Path)
				envFiles = append(envFiles, file)
			}
		}
		for _, file := range spec.LabelFiles {
			if isOnHost(file) {
				onHost = append(onHost, types.EnvFile{Path: file})
			} else {
				labelFiles = append(labelFiles, pl.local(file))
			}
		}
		spec.EnvFiles, spec.LabelFiles = envFiles, labelFiles
	}
	alone.Services[s.Name] = s
	filled, err := alone.WithServicesEnvironmentResolved(true)
	if err != nil {
		pl.refuse(s.Name, "env_file", "%s", pl.explain(err))
		return s
	}
	if filled, err = filled.WithServicesLabelsResolved(true); err != nil {
		pl.refuse(s.Name, "label_file", "%s", pl.explain(err))
		return s
	}
	s = filled.Services[s.Name]
	s.EnvFiles = onHost
	return s
}
