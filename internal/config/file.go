package config

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/agext/levenshtein"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/tree"
)

const (
	defaultMode, secretMode = 0o644, 0o600
	// Linux allows no longer path, and no longer part of one.
	maxPathBytes, maxPartBytes = 4095, 255
)

var octalMode = regexp.MustCompile(`^0?[0-7]?[0-7]{3}$`)

// readFiles reads where parameters live on the host. That may name other parameters, so all of them have been read.
func (t *typeInfo) readFiles(params Node) {
	for i, name := range params.value.Keys {
		d, n := t.def.Params[name], params.Get(name)
		if params.value.Items[i].Kind != Map {
			continue
		}
		if !n.Get("path").Absent() {
			d.File = t.readFile(params, n, d)
			t.def.Params[name] = d
			t.giveScripts(d.AppliedBy)
			continue
		}
		for _, key := range fileKeys {
			if !n.Get(key).Absent() {
				n.Get(key).Errorf(`This is for a file that has a place on the host. Give "path" too.`)
			}
		}
	}
}

// giveScripts makes actions of transitions that do nothing but place a file.
func (t *typeInfo) giveScripts(transitions []string) {
	for _, name := range transitions {
		if d, known := t.def.Transitions[name]; known && d.Run == "" && len(d.To) == 1 {
			d.Run = ":"
			t.def.Transitions[name] = d
		}
	}
}

func (t *typeInfo) readFile(params, n Node, d concerto.ParamDef) *concerto.FileDef {
	f, where := &concerto.FileDef{}, n.Get("path")
	_, isKind := kinds[n.Get("kind").value.Text]
	if d.Kind == concerto.Text && (isKind || n.Get("kind").Absent()) {
		where.Errorf(`A text parameter is a variable, and has no path. Add kind = "file".`)
	}
	if appliedBy := n.Get("applied_by"); appliedBy.value.Kind == List && len(appliedBy.value.Items) == 0 {
		appliedBy.Errorf("A file is put at its path just before one of these transitions, so name at least one.")
	}
	f.Unknown = n.reader.tolerate(func() {
		f.Path, f.Rewritten = t.readPath(where), !n.Get("drift").Bool(true)
		f.Owner, f.Group, f.Mode = readOwner(n.Get("owner")), readOwner(n.Get("group")), readMode(n.Get("mode"))
		f.Secrets = n.Get("secrets").Set(func(item Node, name string) bool {
			if !t.partial && Among(item, "parameter", name, t.def.Params) && t.def.Params[name].Kind != concerto.Secret && params.Get(name).Known() {
				item.Errorf(`The parameter %s is no secret. Give it kind = "secret", or write its value into the content.`, quote(name))
			}
			return true
		})
	})
	if len(f.Secrets) > 0 && (d.Kind == concerto.Secret || d.Kind == concerto.Upload) {
		n.Get("secrets").Errorf(`Secrets can stand only in a parameter of kind "file".`)
	}
	t.readAction(n, func() { f.Validate = readScript(n.Get("validate")) })
	return f
}

func (t *typeInfo) readPath(n Node) string {
	text, given := n.Text()
	if !given {
		return ""
	}
	if strings.ContainsAny(placeholder.ReplaceAllString(text, ""), "{}") {
		n.Errorf("The braces do not pair up. Write a parameter as {name}.")
	}
	for _, match := range placeholder.FindAllString(text, -1) {
		param := match[1 : len(match)-1]
		if !t.partial && Among(n, "parameter", param, t.def.Params) && t.def.Params[param].Kind != concerto.Text {
			n.Errorf("Only a text parameter can be part of a path, and %s is not one.", quote(param))
		}
	}
	if problem := pathProblem(placeholder.ReplaceAllString(text, "x")); problem != "" {
		n.Errorf("The path %s.", problem)
	}
	return text
}

func pathProblem(text string) string {
	parts := strings.Split(text, "/")
	switch clean := path.Clean(text); {
	case clean == "." || clean == "/":
		return "names no file"
	case parts[0] == "~":
		return `begins with "~", which only a shell understands; a relative path starts in the directory in which actions do`
	case slices.Contains(parts, ".."):
		return `may not hold ".."`
	case strings.ContainsAny(text, "\x00"+tree.Newline):
		return "may not hold the control characters U+0000 and U+0001"
	case len(clean) > maxPathBytes || slices.ContainsFunc(parts, func(part string) bool { return len(part) > maxPartBytes }):
		return fmt.Sprintf("may have %d bytes, and %d in each part", maxPathBytes, maxPartBytes)
	}
	return ""
}

func readOwner(n Node) string {
	name, given := n.Text()
	if given && (name == "" || len(name) > MaxNameLength || !isAccount(name)) {
		n.Errorf(`%s is not the name or number of an account or a group. Give one alone, such as "postgres", or leave the key out.`, quote(name))
	}
	return name
}

// readMode takes a number by its digits, since 0644 arrives as 644.
func readMode(n Node) *uint32 {
	text, given := n.Text()
	if !given {
		return nil
	}
	if !octalMode.MatchString(text) {
		n.Errorf(`%s is not a mode. Write three or four octal digits, such as "0640".`, quote(text))
	}
	mode, _ := strconv.ParseUint(text, 8, 32)
	return new(uint32(mode))
}

// locate gives the values of an instance their sites.
func (t *typeInfo) locate(params Node, values map[string]concerto.Value) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		v, f := values[name], t.def.Params[name].File
		if f == nil {
			continue
		}
		unknown := f.Unknown
		where := placeholder.ReplaceAllStringFunc(f.Path, func(match string) string {
			part := values[match[1:len(match)-1]]
			unknown = unknown || part.Unknown
			return part.Text
		})
		if problem := pathProblem(where); !unknown && problem != "" && pathProblem(placeholder.ReplaceAllString(f.Path, "x")) == "" {
			params.Errorf("With these parameters, the path of %s %s.", quote(name), problem)
		}
		if !unknown {
			v.Site = concerto.Site{Path: path.Clean(where), Owner: f.Owner, Group: f.Group, Mode: defaultMode}
		}
		keys := map[string]string{}
		for _, secret := range f.Secrets {
			if strings.Contains(v.Text, "{{"+secret+"}}") {
				keys[secret], unknown = values[secret].Text, unknown || values[secret].Unknown
			}
		}
		if v.Site.SetKeys(keys); f.Mode != nil {
			v.Site.Mode = *f.Mode
		} else if len(keys) > 0 || v.Kind == concerto.Secret {
			v.Site.Mode = secretMode
		}
		v.Unknown = v.Unknown || unknown
		values[name] = v
	}
}

// nearSecrets lists the mentions in files that stay as they are, although they look like that of a secret.
func nearSecrets(target *concerto.Target) (lines []string) {
	seen := map[[3]string]bool{}
	for _, instance := range slices.Sorted(maps.Keys(target.Instances)) {
		in := target.Instances[instance]
		for _, param := range slices.Sorted(maps.Keys(in.Params)) {
			t, key := target.Types[in.Type], [3]string{in.Type, param, in.Params[param].Text}
			if t == nil || t.Def.Params[param].File == nil || seen[key] {
				continue
			}
			seen[key] = true
			for _, name := range concerto.Mentions(in.Params[param].Text) {
				if meant := meantSecret(name, t.Def.Params[param].File.Secrets); meant != "" && len(lines) < MaxProblems {
					lines = append(lines, fmt.Sprintf("instances.%s.params.%s: {{%s}}. Did you mean {{%s}}?", instance, param, name, meant))
				}
			}
		}
	}
	return lines
}

func meantSecret(name string, secrets []string) string {
	if slices.Contains(secrets, name) || len(name) > 2*MaxNameLength {
		return ""
	}
	name = concerto.VariableName(strings.TrimSpace(name))
	for _, secret := range secrets {
		if levenshtein.Distance(name, concerto.VariableName(secret), nil) <= min(2, len(secret)/3) {
			return secret
		}
	}
	return ""
}
