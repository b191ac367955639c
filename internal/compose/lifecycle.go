package compose

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/compose-spec/compose-go/v2/types"
)

// Type is an entry of an assembly's `types`, with the keys that it has there.
type Type struct {
	Initial     string                `json:"initial"`
	Params      map[string]param      `json:"params"`
	Transitions map[string]transition `json:"transitions"`
	Provides    map[string]port       `json:"provides"`
	Uses        map[string]port       `json:"uses,omitempty"`
	Claims      map[string][]string   `json:"claims,omitempty"`
	Checks      map[string]check      `json:"checks,omitempty"`
}

type param struct {
	Kind      string   `json:"kind,omitempty"`
	AppliedBy []string `json:"applied_by"`
	Default   string   `json:"default,omitempty"`
}

type transition struct {
	From     string `json:"from"`
	To       string `json:"to"`
	Behavior string `json:"behavior,omitempty"`
	Run      string `json:"run,omitempty"`
	Undo     string `json:"undo,omitempty"`
	Estimate int    `json:"estimate,omitempty"`
	Revert   *bool  `json:"revert,omitempty"`
}

type port struct {
	During    []string `json:"during"`
	Data      []string `json:"data,omitempty"`
	AppliedBy []string `json:"applied_by,omitzero"`
}

type check struct {
	Run      string `json:"run"`
	Fallback string `json:"fallback"`
	Undo     string `json:"undo"`
}

// Behavior leads an instance to its goal, and Initial is where it starts.
const Behavior, Initial = "deploy", "absent"

// FilesParam is the name of an instance's upload.
const FilesParam = "files"

// Services connect to the first port, which has no data, so that they do not restart for a new published port.
const dependencyPort, servicePort = "up", "service"

// maxClaims leaves a wide range of ports to the engine.
const maxClaims = 64

//go:embed shell
var shell embed.FS

var commentOrIndent = regexp.MustCompile(`(?m)^\t*#.*\n|^\n|^\t+`)

// scripts are in every service's type, and so in every plan and state. They go there without their comments.
var scripts = sync.OnceValues(func() (actions, check string) {
	join := func(names ...string) string {
		return strings.Join(mapped(names, func(name string) string {
			text, _ := shell.ReadFile("shell/" + name + ".sh") // It is embedded.
			return commentOrIndent.ReplaceAllString(string(text), "")
		}), "")
	}
	return join("look", "release", "files", "actions"), join("look", "check")
})

// newType makes the life cycle that all services have. Its estimates make a change take the way by `staged`,
// on which the image arrives while the old containers serve.
//
//	absent -install-> ready -start-> running -stage-> staged -leave-> ready
func newType(once bool) Type {
	actions, checking := scripts()
	call := func(function string) string { return `. "$PARAM_SCRIPTS"; ` + function }
	none, staging := []string{}, []string{"install", "stage", "restage"}
	t := Type{
		Initial: Initial,
		Params: map[string]param{
			"scripts": {Kind: "file", AppliedBy: none, Default: actions},
			"service": {AppliedBy: none}, "scale": {AppliedBy: none}, "assume": {AppliedBy: none},
			"environment": {AppliedBy: none}, "setup": {AppliedBy: none},
			// Under another name or in another directory, a service would not find its data.
			"project": {AppliedBy: []string{"install"}}, "directory": {AppliedBy: []string{"install"}},
			"command": {AppliedBy: staging}, "staged": {AppliedBy: staging}, FilesParam: {Kind: "upload", AppliedBy: staging},
			"release": {AppliedBy: []string{"start"}}, "names": {AppliedBy: []string{"start"}},
		},
		Transitions: map[string]transition{
			"install": {From: Initial, To: "ready", Behavior: Behavior, Run: call("stage"), Estimate: 5},
			"start":   {From: "ready", To: "running", Behavior: Behavior, Run: call("start"), Undo: "stop", Estimate: 6},
			"stage":   {From: "running", To: "staged", Run: call("stage"), Estimate: 5},
			"leave":   {From: "staged", To: "ready", Run: call("stop"), Estimate: 2},
			"keep":    {From: "staged", To: "running"},
			"stop":    {From: "running", To: "ready", Run: call("stop"), Estimate: 2},
			"restage": {From: "ready", To: "ready", Run: call("stage"), Estimate: 6},
			"remove":  {From: "ready", To: Initial, Run: call("remove"), Estimate: 1},
		},
		Provides: map[string]port{servicePort: {During: []string{"running", "staged"}}},
		Uses:     map[string]port{}, Claims: map[string][]string{},
	}
	if once {
		start := t.Transitions["start"]
		start.Revert = new(false)
		t.Transitions["start"], t.Params["names"] = start, param{AppliedBy: none}
	} else {
		t.Checks = map[string]check{"running": {Run: checking, Fallback: "ready", Undo: "stop"}}
	}
	return t
}

func (pl *planning) service(s types.ServiceConfig, r release) Service {
	name := pl.source.Name + "." + s.Name
	made := Service{Name: name, TypeName: withoutDots(pl.source.Name) + "-" + withoutDots(s.Name), Type: newType(pl.once[s.Name]), Once: pl.once[s.Name]}
	t, up := made.Type, made.Type.Provides[servicePort].During
	params := map[string]string{
		"service": s.Name, "scale": strconv.Itoa(s.GetScale()), "assume": strconv.FormatBool(pl.Assume),
		"environment": pl.environment(), "setup": pl.script(s, r), "project": pl.model.Name, "directory": pl.Directory,
		"command": pl.Command, "staged": r.files.Version, "release": r.files.Version,
	}
	for _, variable := range r.secrets {
		t.Params[secretParam(variable)], params[secretParam(variable)] = param{Kind: "secret", AppliedBy: []string{"start"}}, pl.source.Secrets[variable]
	}
	for _, variable := range r.buildSecrets {
		t.Params[buildParam(variable)], params[buildParam(variable)] = param{Kind: "secret", AppliedBy: t.Params[FilesParam].AppliedBy}, pl.source.Secrets[variable]
	}
	if pl.awaited[s.Name] {
		t.Provides[dependencyPort] = port{During: up}
	}
	if number := offeredPort(s); number != "" {
		t.Params["port"], params["port"] = param{AppliedBy: []string{"start"}}, number
		t.Provides[servicePort] = port{During: up, Data: []string{"port"}}
	}
	for _, claim := range claimsOf(s, params["port"]) {
		t.Claims[claim] = up
	}
	protect, given := pl.Protect[s.Name]
	for _, host := range pl.Hosts[s.Name] {
		in := Instance{Name: name + "." + host, Host: host, Files: r.files, Protect: protect || !given && holdsData(s)}
		pl.connect(s, t, &in, params)
		made.Instances, made.Ports = append(made.Instances, in), append(made.Ports, in.Name+"."+servicePort)
	}
	return made
}

// withoutDots makes a name that a type can have, and that no other name gives.
func withoutDots(name string) string {
	if !strings.Contains(name, ".") {
		return name
	}
	return fmt.Sprintf("%s_%.2x", strings.ReplaceAll(name, ".", "_"), sha256.Sum256([]byte(name)))
}

// offeredPort is the first TCP port that a service has on its host.
func offeredPort(s types.ServiceConfig) string {
	for _, p := range s.Ports {
		if s.NetworkMode == "host" && p.Protocol == "tcp" {
			return strconv.Itoa(int(p.Target))
		}
		if isFixed(p) && p.Protocol == "tcp" {
			return p.Published
		}
	}
	return ""
}

func isFixed(p types.ServicePortConfig) bool {
	number, err := strconv.Atoi(p.Published)
	return err == nil && number > 0
}

// claimsOf lets a plan see two services that want one port, and hand a port from one to the other.
func claimsOf(s types.ServiceConfig, offered string) (claims []string) {
	for _, p := range s.Ports {
		if !isFixed(p) || s.NetworkMode == "host" || s.GetScale() == 0 || len(claims) == maxClaims || strings.Contains(p.HostIP, placeholderPrefix) {
			continue
		}
		claim := p.Protocol + ":" + p.Published
		if p.Protocol == "tcp" && p.Published == offered {
			claim = "tcp:{port}"
		}
		if p.HostIP != "" && p.HostIP != "0.0.0.0" {
			claim += "@" + p.HostIP
		}
		claims = append(claims, claim)
	}
	return claims
}
