package compose

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"

	"terraform-provider-concerto/internal/diag"
)

// serviceFiles are the paths of the project that one service names, by what becomes of them on its hosts.
type serviceFiles struct {
	// env files are read by Compose. required holds those among them that it insists on.
	env, required []string
	// synced are files and read-only directories, which follow the project.
	synced []string
	// writable are the files among them that the container can change.
	writable []string
	// data are the directories that it can change, and seeds those of them that the project has.
	data, seeds []string
	// built are the contexts of its build, each with the patterns of its .dockerignore, and the other files of that.
	built map[string][]string
	// builder is the service whose build gives the image.
	builder string
	// keys says which key has named a path.
	keys map[string]string
}

// finder collects a service's files.
type finder struct {
	*planning
	*serviceFiles
	service string
}

// specsOf lists the containers of a service: its own, and those of its hooks.
func specsOf(s *types.ServiceConfig) []*types.ContainerSpec {
	specs := []*types.ContainerSpec{&s.ContainerSpec}
	for i := range s.PreStart {
		specs = append(specs, &s.PreStart[i].ContainerSpec)
	}
	return specs
}

func (pl *planning) findFiles(s types.ServiceConfig) *serviceFiles {
	f := finder{pl, &serviceFiles{built: map[string][]string{}, keys: map[string]string{}}, s.Name}
	for _, spec := range specsOf(&s) {
		for _, file := range spec.EnvFiles {
			f.addEnv("env_file", file.Path, bool(file.Required))
		}
		for _, file := range spec.LabelFiles {
			f.addEnv("label_file", file, true)
		}
		for _, volume := range spec.Volumes {
			options := pl.model.Volumes[volume.Source].DriverOpts
			if volume.Type == types.VolumeTypeBind {
				f.addMount(volume.Source, !volume.ReadOnly)
			} else if options["o"] == "bind" {
				f.addMount(options["device"], true)
			}
		}
		for _, secret := range spec.Secrets {
			f.addSynced("secrets", pl.model.Secrets[secret.Source].File)
		}
		for _, config := range spec.Configs {
			f.addSynced("configs", pl.model.Configs[config.Source].File)
		}
		for _, option := range spec.SecurityOpt {
			if rest, is := strings.CutPrefix(option, "seccomp"); is && len(rest) > 1 && rest[1:] != "unconfined" && rest[1:] != "builtin" {
				f.addSynced("security_opt", rest[1:])
			}
		}
	}
	if f.builder = pl.builderOf(s); f.builder != "" {
		for _, builder := range pl.buildsFor(f.builder) {
			f.addBuild(pl.model.Services[builder].Build)
		}
	}
	return f.serviceFiles
}

// own cleans a path, and reports whether it is the project's.
func (f finder) own(key, written string) (name string, is bool) {
	name = path.Clean(filepath.ToSlash(written))
	switch {
	case written == "" || isOnHost(written):
		return "", false
	case strings.Contains(name, placeholderPrefix):
		f.refuse(f.service, key, "A path in the project cannot come from a secret.")
		return "", false
	case strings.ContainsAny(name, "\\\n\r"):
		f.refuse(f.service, key, "The path %q holds a backslash or a line break. Write it with forward slashes.", name)
		return "", false
	}
	f.keys[name] = key
	return name, true
}

// stat refuses a path that cannot be read, or that is needed and is not there.
func (f finder) stat(key, name string, needed bool) fs.FileInfo {
	info, err := os.Stat(f.local(name))
	switch failure, _ := errors.AsType[*fs.PathError](err); {
	case err == nil && (info.IsDir() || info.Mode().IsRegular()):
		return info
	case err == nil:
		f.refuse(f.service, key, "%s is neither a file nor a directory. For one that the host has, give its absolute path.", f.local(name))
	case !errors.Is(err, fs.ErrNotExist):
		f.refuse(f.service, key, "%s cannot be read: %v.", f.local(name), failure.Err)
	case needed:
		f.refuse(f.service, key, "%s does not exist. For one that the host has, give its absolute path.", f.local(name))
	}
	return nil
}

func (f finder) addEnv(key, written string, required bool) {
	name, own := f.own(key, written)
	if !own || f.stat(key, name, required) == nil {
		return
	}
	if f.env = append(f.env, name); required {
		f.required = append(f.required, name)
	}
}

func (f finder) addSynced(key, written string) {
	if name, own := f.own(key, written); own && f.stat(key, name, true) != nil {
		f.synced = append(f.synced, name)
	}
}

func (f finder) addMount(source string, writable bool) {
	name, own := f.own("volumes", source)
	if !own {
		return
	}
	switch info := f.stat("volumes", name, false); {
	case info == nil && writable:
		f.data = append(f.data, name)
	case info == nil && !f.isWrittenByAnother(name):
		f.problems = append(f.problems, diag.Warn("A Compose service mounts what is not there", f.at(f.service, "volumes")+
			f.local(name)+" does not exist. Unless the host has it in the project's directory, the container finds an empty directory.")...)
	case info == nil:
	case info.IsDir() && (writable || f.isWrittenByAnother(name)):
		f.data, f.seeds = append(f.data, name), append(f.seeds, name)
	case writable:
		f.synced, f.writable = append(f.synced, name), append(f.writable, name)
	default:
		f.synced = append(f.synced, name)
	}
}

func (p *Project) isWrittenByAnother(name string) bool {
	for _, s := range p.model.Services {
		for _, volume := range s.Volumes {
			if volume.Type == types.VolumeTypeBind && !volume.ReadOnly && path.Clean(filepath.ToSlash(volume.Source)) == name {
				return true
			}
		}
	}
	return false
}

// near lists the files of the services that share a host with one, its own among them.
func (pl *planning) near(service string) (all []*serviceFiles) {
	for _, name := range slices.Sorted(maps.Keys(pl.files)) {
		if shareAny(pl.Hosts[name], pl.Hosts[service]) {
			all = append(all, pl.files[name])
		}
	}
	return all
}

func shareAny(these, those []string) bool {
	return slices.ContainsFunc(these, func(one string) bool { return slices.Contains(those, one) })
}

// depthOnHosts is where the project lies below all that its services find on their hosts. A build has its files elsewhere.
func (pl *planning) depthOnHosts() string {
	names := slices.Concat(pl.read, pl.dotEnvs)
	for _, f := range pl.files {
		names = slices.Concat(names, f.env, f.synced, f.data)
	}
	_, depth := pl.top(names)
	return depth
}

// top finds the nearest directory that holds all the paths, and the way from there back to the project's.
func (p *Project) top(names []string) (up, down string) {
	up, down = ".", "."
	dir, _ := filepath.Abs(p.dir) // The project could not have been read without it.
	for slices.ContainsFunc(names, func(name string) bool { return !holds(up, name) }) {
		up, down, dir = path.Join(up, ".."), path.Join(filepath.Base(dir), down), filepath.Dir(dir)
	}
	return up, down
}

// holds reports whether a path is a directory or lies in it. Both are clean, and relative to one place.
func holds(dir, name string) bool {
	if strings.Trim(dir, "./") == "" {
		return climbs(name) <= climbs(dir)
	}
	return name == dir || strings.HasPrefix(name, dir+"/")
}

func climbs(name string) (levels int) {
	for part := range strings.SplitSeq(name, "/") {
		if part != ".." {
			break
		}
		levels++
	}
	return levels
}
