package compose

import (
	"archive/zip"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/tree"
)

type files map[string]string

// write changes the working directory's files.
func (f files) write(t *testing.T) {
	t.Helper()
	for name, content := range f {
		if os.MkdirAll(filepath.Dir(name), 0o755) != nil || os.WriteFile(name, []byte(content), 0o644) != nil {
			t.Fatal("cannot write " + name)
		}
	}
}

func (f files) enter(t *testing.T) {
	t.Helper()
	t.Chdir(t.TempDir())
	f.write(t)
}

// place puts the services that hosts leaves out on its "*", or else on "a".
func place(t *testing.T, source Source, hosts map[string][]string) (map[string]Service, diag.List) {
	t.Helper()
	if source.Name, source.WorkDir = "shop", ".concerto"; source.Files == nil {
		source.Files = []string{"compose.yaml"}
	}
	project, warnings := Load(t.Context(), source)
	if warnings.Failed() {
		return nil, warnings
	}
	where := Placement{Hosts: map[string][]string{}, Spread: map[string]bool{}, Command: "docker compose"}
	for _, name := range project.Services() {
		list, listed := hosts[name]
		if where.Spread[name] = !listed; !listed {
			list = hosts["*"]
		}
		if where.Hosts[name] = list; list == nil {
			where.Hosts[name] = []string{"a"}
		}
	}
	services, problems := project.Place(t.Context(), where)
	return services, append(warnings, problems...)
}

func mustPlace(t *testing.T, source Source, hosts map[string][]string) map[string]Service {
	t.Helper()
	services, problems := place(t, source, hosts)
	if problems.Failed() {
		t.Fatal(problems)
	}
	return services
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

var shop = files{
	"compose.yaml": `include: [parts/cache.yaml]
services:
  web:
    build: web
    image: shop
    env_file: web.env
    environment: [TOKEN, "MODE=${MODE:-inline-text}"]
    networks: [front]
    volumes: ["./conf:/conf:ro", "./uploads:/uploads", "/etc/localtime:/etc/localtime:ro"]
  worker: { image: shop, extends: { file: base.yaml, service: base } }
  db:
    image: postgres:${POSTGRES}
    secrets: [password]
    configs: [tuning]
    volumes: ["data:/data"]
networks: { front: {} }
volumes: { data: {} }
secrets: { password: { file: password.txt } }
configs: { tuning: { content: inline-text } }
`,
	"base.yaml": "services: { base: { user: nobody } }", ".env": "POSTGRES=16\nUNUSED=dotenv-text\n", "web.env": "KEY=env-text\n", "password.txt": "secret-text",
	"parts/cache.yaml": "services: { cache: { image: 'redis:${REDIS}', volumes: ['~/cache:/data', './redis.conf:/redis.conf'] } }", "parts/.env": "REDIS=7", "parts/redis.conf": "",
	"web/Dockerfile": "FROM build-text", "web/.dockerignore": "*.log", "conf/site": "conf-text", "uploads/logo": "seed-text",
}

func TestOnlyWhatHasChangedIsMadeAnew(t *testing.T) {
	source := Source{Secrets: map[string]string{"TOKEN": "token"}}
	edit := func(from, to string) files {
		return files{"compose.yaml": strings.Replace(shop["compose.yaml"], from, to, 1)}
	}
	for name, c := range map[string]struct {
		change      files
		environment map[string]string
		want        string
	}{
		"another checkout and home":  {},
		"a byte-order mark and CRLF": {change: files{"compose.yaml": "\ufeff" + strings.ReplaceAll(shop["compose.yaml"], "\n", "\r\n"), "web.env": "\ufeffKEY=env-text\r\n"}},
		"a comment":                  {change: edit("services:", "# Hello\nservices:")},
		"a new service":              {change: edit("  db:", "  more: { image: x, env_file: web.env }\n  db:")},
		"an unused variable":         {change: files{".env": "POSTGRES=16"}, environment: map[string]string{"OTHER": "1"}},
		"an ignored file":            {change: files{"web/debug.log": "x", "web/.git/HEAD": "x"}},
		"a seed":                     {change: files{"uploads/logo": "x"}},
		"a variable":                 {change: files{".env": "POSTGRES=17"}, want: "db"},
		"a variable of the argument": {environment: map[string]string{"POSTGRES": "17", "MODE": "x"}, want: "db web"},
		"an env file":                {change: files{"web.env": "KEY=2"}, want: "web"},
		"a secret's file":            {change: files{"password.txt": "x"}, want: "db"},
		"a config":                   {change: edit("content: inline-text", "content: x"), want: "db"},
		"a mounted directory":        {change: files{"conf/more": ""}, want: "web"},
		"a context":                  {change: files{"web/main.go": ""}, want: "web worker"},
		"a network":                  {change: edit("front: {}", "front: { internal: true }"), want: "web"},
		"an extended service":        {change: files{"base.yaml": "services: { base: { user: root } }"}, want: "worker"},
		"an included .env":           {change: files{"parts/.env": "REDIS=8"}, want: "cache"},
		"a writable file":            {change: files{"parts/redis.conf": "x"}, want: "cache"},
	} {
		t.Run(name, func(t *testing.T) {
			shop.enter(t)
			t.Setenv("HOME", t.TempDir())
			before := mustPlace(t, source, nil)
			shop.enter(t)
			c.change.write(t)
			t.Setenv("HOME", t.TempDir())
			t.Setenv("MODE", "Terraform's")
			after := mustPlace(t, Source{Secrets: source.Secrets, Environment: c.environment}, nil)
			maps.DeleteFunc(before, func(name string, s Service) bool {
				return s.Instances[0].Files.Version == after[name].Instances[0].Files.Version
			})
			equal(t, "changed", strings.Join(slices.Sorted(maps.Keys(before)), " "), c.want)
		})
	}
}

// A provider that derives other versions restarts every service of its users.
func TestVersionsOutlastAnUpgrade(t *testing.T) {
	shop.enter(t)
	services := mustPlace(t, Source{}, nil)
	equal(t, "versions", services["web"].Instances[0].Files.Version+" "+services["db"].Instances[0].Files.Version, "9b2d24bcf57d069fa038 40e8bdf8541eddb4d4bf")
}

func uploaded(t *testing.T, s Service) string {
	t.Helper()
	read, err := tree.Read(tree.Part(s.Instances[0].Files.Path, s.Instances[0].Files.Only))
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, e := range read.Entries {
		if e.Kind != tree.Directory {
			names = append(names, e.Name[2:])
		}
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func TestAServiceGetsItsOwnFilesAndSecrets(t *testing.T) {
	shop.enter(t)
	services := mustPlace(t, Source{Secrets: map[string]string{"TOKEN": "token"}}, nil)
	equal(t, "db", uploaded(t, services["db"]), ".env base.yaml compose.yaml parts/.env parts/cache.yaml password.txt")
	equal(t, "web", uploaded(t, services["web"]), ".env base.yaml compose.yaml conf/site parts/.env parts/cache.yaml uploads/logo web.env web/.dockerignore web/Dockerfile")
	for name, s := range services {
		_, reads := s.Instances[0].Params["secret_TOKEN"]
		equal(t, name+" reads the secret", reads, name == "web")
		equal(t, name+" is protected", s.Instances[0].Protect, name != "worker")
	}
	if results, _ := json.Marshal(services); strings.Contains(string(results), "-text") {
		t.Errorf("the results hold a file's text: %s", results)
	}
}

func TestTerraformsFilesStayHere(t *testing.T) {
	files{
		"compose.yaml": "services: { web: { build: ., volumes: ['.:/code'] } }", "Dockerfile": "", ".dockerignore": "!**/*", "src/main": "",
		"main.tf": "", "prod.tfvars": "", "terraform.tfstate": "", ".terraform/x": "", ".concerto/x": "", "modules/x/main.tf": "",
	}.enter(t)
	before := mustPlace(t, Source{}, nil)["web"]
	equal(t, "the upload", uploaded(t, before), ".dockerignore Dockerfile compose.yaml src/main")
	var plan strings.Builder
	archive := zip.NewWriter(&plan)
	if _, err := archive.Create("tfplan"); err != nil || archive.Close() != nil {
		t.Fatal("cannot make a plan")
	}
	files{"approved": plan.String(), "terraform.tfstate": "new", "terraform.tfstate.backup": ""}.write(t)
	equal(t, "the upload beside a saved plan", uploaded(t, before), ".dockerignore Dockerfile compose.yaml src/main")
	equal(t, "the version", mustPlace(t, Source{}, nil)["web"].Instances[0].Files.Version, before.Instances[0].Files.Version)
}

func TestNamesAreThoseOfPlainCompose(t *testing.T) {
	const services = "services: { web: { image: x } }\n"
	for want, project := range map[string]files{
		"shop /var/lib/concerto/shop":        {"deploy/compose.yaml": "services: { web: { build: .. } }", "Dockerfile": ""},
		"store /var/lib/concerto/shop":       {"deploy/compose.yaml": services + "name: store"},
		"prod /var/lib/concerto/shop":        {"deploy/compose.yaml": services + "name: store", "deploy/.env": "COMPOSE_PROJECT_NAME=prod"},
		"shop /var/lib/concerto/shop/deploy": {"deploy/compose.yaml": "services: { web: { image: x, volumes: ['../data:/data'] } }"},
	} {
		project.enter(t)
		params := mustPlace(t, Source{Files: []string{"deploy/compose.yaml"}}, nil)["web"].Instances[0].Params
		equal(t, "project and directory", params["project"]+" "+params["directory"], want)
	}
}

func TestDependenciesAcrossHosts(t *testing.T) {
	files{"compose.yaml": `services:
  web: { image: x, links: ["cache:memory"], depends_on: { migrate: { condition: service_completed_successfully } } }
  migrate: { image: x, depends_on: [db] }
  db: { image: x, container_name: postgres, ports: ["5432:5432"] }
  cache: { image: x, ports: ["6379:6379", "16379:6379"] }
`}.enter(t)
	web := mustPlace(t, Source{}, map[string][]string{"web": {"a", "b"}, "cache": {"b", "c"}, "*": {"c"}})["web"]
	equal(t, "names on a", web.Instances[0].Params["names"], "ON_CACHE cache memory\nON_DB db postgres")
	equal(t, "names on b", web.Instances[1].Params["names"], "ON_DB db postgres")
	equal(t, "caches of a", strings.Join(web.Instances[0].Connections["on_cache"].Ports, " "), "shop.cache.b.up shop.cache.c.up")
	equal(t, "caches of b", strings.Join(web.Instances[1].Connections["on_cache"].Ports, " "), "shop.cache.b.up")
}

func TestRefusalsNameTheirPlace(t *testing.T) {
	apart, both := map[string][]string{"web": {"b"}}, map[string][]string{"*": {"a", "b"}}
	for _, c := range []struct {
		web, more string
		hosts     map[string][]string
		want      string
	}{
		{web: "user: '${WHO:?}'", want: "compose.yaml: error while interpolating services.web.user: required variable WHO"},
		{web: "imgae: x", want: "compose.yaml: services.web.imgae is not a key that Compose knows"},
		{web: "extends: { service: db, file: 7 }", want: `compose.yaml: service "web", key extends: 7 cannot be read`},
		{web: "user: 'hidden-text${'", want: "compose.yaml: invalid interpolation format for services.web.user"},
		{web: "env_file: bad.env", want: `compose.yaml: service "web", key env_file: bad.env: line 2 cannot be read`},
		{web: "env_file: gone.env", want: `compose.yaml: service "web", key env_file: gone.env does not exist`},
		{web: "build: gone", want: `service "web", key build.context: gone does not exist`},
		{web: "secrets: [s]", more: "secrets: { s: { file: gone } }", want: `service "web", key secrets: gone does not exist`},
		{web: "volumes: ['./${TOKEN}:/x']", want: "key volumes: A path in the project cannot come from a secret"},
		{web: "ports: ['${TOKEN}:80']", want: "the secret TOKEN"},
		{more: "include: ['https://example.com/x.git']", want: "compose.yaml: key include: a remote file is not fetched"},
		{more: "include: [/etc/compose.yaml]", want: "key include: /etc/compose.yaml is not a relative path"},
		{more: "include: [compose.yaml]", want: "include cycle"},
		{web: "provider: { type: cloud }", want: `service "web", key provider`},
		{web: "depends_on: [db]", hosts: apart, want: `service "web", key depends_on: On host b it needs the service "db", which runs on a. To keep its name across hosts, "db" must publish its ports under their own numbers. Add to it ` + "`ports: [\"5432:5432\", \"53:53/udp\"]`"},
		{web: "depends_on: [db]", hosts: map[string][]string{"db": {}}, want: "which `hosts` puts nowhere"},
		{web: "network_mode: 'service:db'", hosts: apart, want: `service "web", key network_mode`},
		{web: "volumes_from: [db]", hosts: apart, want: `service "web", key volumes_from`},
		{web: "volumes: ['data:/x']", hosts: apart, want: `service "web", key volumes: It shares data with the service "db"`},
		{hosts: both, want: `service "db", key volumes: It holds a volume, and "*"`},
		{web: "depends_on: { db: { condition: service_completed_successfully } }", hosts: both, want: `service "db", key depends_on: It must complete, and "*"`},
		{web: "depends_on: { db: { condition: service_completed_successfully } }", want: `service "db", key restart`},
	} {
		files{"bad.env": "A=1\nB='hidden-text", "compose.yaml": "services:\n  web: { image: x, " + c.web + " }\n" +
			"  db: { image: x, restart: always, volumes: ['data:/data'], ports: ['15432:5432', '127.0.0.1:53:53/udp'] }\nvolumes: { data: {} }\n" + c.more}.enter(t)
		_, problems := place(t, Source{Secrets: map[string]string{"TOKEN": "token"}}, c.hosts)
		if text := problems.String(); !problems.Failed() || !strings.Contains(text, c.want) || strings.Contains(text, "hidden-text") {
			t.Errorf("%s%s: got %s\nwant %s", c.web, c.more, text, c.want)
		}
	}
}

func TestWhatHasNoEffectIsWarnedOf(t *testing.T) {
	files{"compose.yaml": "services: { web: { image: 'x${TAG}${A:-$B}$$C', volumes: ['./site.conf:/x:ro'] } }"}.enter(t)
	_, problems := place(t, Source{Secrets: map[string]string{"TOKEN": "token"}}, nil)
	for _, want := range []string{"reads TAG, which", "site.conf does not exist", "gets TOKEN only if"} {
		if problems.Failed() || !strings.Contains(problems.String(), want) {
			t.Errorf("got %s\nwant %s", problems, want)
		}
	}
}

func TestTheVerdictIsTheWorstContainers(t *testing.T) {
	_, check := scripts()
	look, _, _ := strings.Cut(check, "for patience")
	for listed, want := range map[string]string{
		"False|running||0|Up 5 seconds|a\nFalse|running|healthy|0|Up 1 second|b\nTrue|exited||1|Exited|c": "well",
		"False|running||0|Up 2 hours|a\nFalse|running||0|Up Less than a second|b":                         "young",
		"False|running||0|Up 40 seconds|a\nFalse|running|starting|0|Up 9 seconds|b":                       "starting",
		"False|running|unhealthy|0|Up 1 second|a\nFalse|running||0|Up 1 second|b":                         "unhealthy",
		"False|running||0|Up 2 hours|a\nFalse|exited||0|Exited|b":                                         "down",
		"False|restarting||1|Restarting|a\nFalse|exited||0|Exited|b":                                      "down",
		"False|stopped||0|Exited|a\nFalse|exited||0|Exited|b":                                             "finished",
		"False|running||0|Up 2 hours|a\nTrue|running||0|Up 2 hours|b":                                     "missing",
	} {
		cmd := exec.CommandContext(t.Context(), "sh", "-euc", look+"look; printf %s $verdict")
		cmd.Env = append(os.Environ(), "PARAM_ENVIRONMENT=", "PARAM_PROJECT=p", "PARAM_SERVICE=s", "PARAM_SCALE=2", `PARAM_COMMAND=echo "$LISTED"; :`, "LISTED="+listed)
		verdict, _ := cmd.CombinedOutput()
		equal(t, listed, string(verdict), want)
	}
}
