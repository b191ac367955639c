//go:build examples && linux

package examples

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"terraform-provider-concerto/internal/testkit/machines"
	"terraform-provider-concerto/internal/testkit/tftest"
)

// engine is a machine with Compose, and an image called localhost/box that has only BusyBox.
type engine struct {
	*machines.Machine
	t *testing.T
	w *tftest.Workspace
	// cli is the engine's own program, and command is Compose.
	cli, command, hosts string
}

func startEngine(t *testing.T, cli string, on tftest.CLI) *engine {
	t.Helper()
	t.Parallel()
	site := machines.Start(t, "a")
	e := &engine{Machine: site.Machine("a"), t: t, w: tftest.New(t, on), cli: cli, command: machines.ComposeCommand, hosts: site.Hosts()}
	site.Attach(e.w)
	if e.InstallCompose(); cli == "docker" {
		e.command = "docker compose"
		e.Run(`mkdir -p /etc/docker /usr/local/lib/docker/cli-plugins; echo '{"storage-driver": "vfs"}' >/etc/docker/daemon.json
ln -s /usr/local/bin/docker-compose /usr/local/lib/docker/cli-plugins
apt-get install -yq --no-install-recommends docker.io; docker info`)
	}
	e.Run(`mkdir -p /root/box/bin /root/box/tmp; cp /bin/busybox /root/box/bin; chroot /root/box /bin/busybox --install -s /bin
tar -C /root/box -c . | ` + cli + ` import --change 'ENV PATH=/bin' - localhost/box`)
	return e
}

func (e *engine) configure(arguments string) {
	e.w.Configure(fmt.Sprintf(`variable "token" { default = "first token" }
provider "concerto" { secrets = { token = var.token } }
data "concerto_compose" "it" {
  name    = "shop"
  files   = ["compose.yaml"]
  hosts   = { "*" = ["a"] }
  command = %q
  %s
}
resource "concerto_assembly" "it" {
  name    = "it"
  hosts   = %s
  include = [data.concerto_compose.it]
}`, e.command, arguments, e.hosts))
}

func (e *engine) in(service, script string) string {
	e.t.Helper()
	return e.Run(fmt.Sprintf("%s exec shop-%s-1 sh -ec '%s'", e.cli, service, script))
}

// lives differ for each container that has been restarted or made anew.
func (e *engine) lives() map[string]string {
	e.t.Helper()
	lives := map[string]string{}
	for line := range strings.Lines(e.Run(fmt.Sprintf("%[1]s inspect --format '{{.Name}} {{.Id}} {{.State.StartedAt}}' $(%[1]s ps -aq)", e.cli))) {
		name, life, _ := strings.Cut(strings.Trim(line, "/\n"), " ")
		lives[strings.TrimSuffix(strings.TrimPrefix(name, "shop-"), "-1")] = life
	}
	return lives
}

// restarts names the services whose containers an apply touches.
func (e *engine) restarts(apply func(...string) tftest.Result) string {
	e.t.Helper()
	before := e.lives()
	apply()
	after := e.lives()
	maps.DeleteFunc(after, func(name, life string) bool { return before[name] == life })
	return strings.Join(slices.Sorted(maps.Keys(after)), " ")
}

func (e *engine) edit(from, to string) {
	e.t.Helper()
	const file = "compose.yaml"
	if !strings.Contains(e.w.Read(file), from) {
		e.t.Fatalf("%s lacks %q", file, from)
	}
	e.w.Write(file, strings.Replace(e.w.Read(file), from, to, 1))
}

// quick lets a container stop at once, and count as well without five seconds of waiting.
const quick = `x-quick: &quick
  command: [sleep, "9999"]
  stop_signal: SIGKILL
  healthcheck: { test: [CMD-SHELL, "test ! -e /sick"], interval: 1s, retries: 1 }
`

func TestComposeFilesOnPodman(t *testing.T) {
	testComposeFiles(t, startEngine(t, "podman", tftest.Tofu))
}

func TestComposeFilesOnDocker(t *testing.T) {
	testComposeFiles(t, startEngine(t, "docker", tftest.Terraform))
}

func testComposeFiles(t *testing.T, e *engine) {
	w := e.w
	for name, content := range map[string]string{
		"compose.yaml": quick + `services:
  app:
    <<: *quick
    build: .
    environment: [TOKEN]
    depends_on: [store]
  store:
    <<: *quick
    image: localhost/box
    env_file: store.env
    secrets: [key]
    volumes: ["./data:/data", "./conf:/conf:ro", "./notes.db:/notes.db", /scratch]
  follower:
    <<: *quick
    image: localhost/box
    network_mode: service:store
    depends_on: [store]
secrets:
  key: { file: key.txt }
`,
		"Dockerfile": "FROM localhost/box\nCOPY . /app\n", ".dockerignore": "data\nconf\nnotes.db\n*.env\n*.txt\n", "version": "1",
		"store.env": "COLOUR=${SHADE}-text-of-env\n", ".env": "SHADE=dark\n", "key.txt": "text-of-key",
		"data/seed": "seed", "conf/a b.conf": "a", "conf/sub/old.conf": "old", "notes.db": "empty",
	} {
		w.Write(name, content)
	}
	const secrets = `secrets = { TOKEN = "token" }`
	e.configure(secrets)

	// The plan is saved in the build's context, after that has been hashed.
	w.Plan("-out=approved")
	w.Apply("approved").Omits(advice...)
	w.ExpectEmptyPlan()
	expect(t, "the context", e.in("app", "echo $TOKEN; cd /app; echo $(ls -A)"), "first token\n.dockerignore Dockerfile compose.yaml version")
	expect(t, "the files", e.in("store", `echo $COLOUR $(cat /run/secrets/key); cat /data/seed "/conf/a b.conf" /notes.db`), "dark-text-of-env text-of-key\nseedaempty")
	if state := w.Read("terraform.tfstate"); strings.Contains(state, "text-of-") || strings.Contains(state, "first token") {
		t.Fatal("the state holds an env file or a secret")
	}
	expect(t, "secrets on the disk", e.Run("grep -rl 'first token' /var/lib/concerto /root/.concerto-compose || :"), "")
	e.in("store", "echo row >/data/row; rm /data/seed; echo kept >/scratch/row; echo notes >/notes.db")

	e.edit("services:", "# A comment.\nservices:")
	w.Write("data/seed", "another seed")
	w.Apply()
	expect(t, "actions for a comment and a seed", w.State().LastRun.Actions, 0)

	w.Write("conf/a b.conf", "b")
	check(t, os.RemoveAll(w.Path("conf/sub")))
	e.Run("echo mine >/var/lib/concerto/shop/conf/own.conf")
	expect(t, "restarts for a mounted file", e.restarts(w.Apply), "follower store")
	expect(t, "the files", e.in("store", `cat "/conf/a b.conf" /conf/own.conf /notes.db /scratch/row /data/*; test ! -e /conf/sub/old.conf`), "bmine\nnotes\nkept\nrow")

	w.Write("notes.db", "changed")
	expect(t, "restarts for a file that both sides have changed", e.restarts(func(...string) tftest.Result {
		return w.TryApply().Fails("notes.db has changed in the project, and also")
	}), "")
	w.Write("notes.db", "empty")

	w.Env = append(w.Env, "TF_VAR_token=second token")
	expect(t, "restarts for a secret", e.restarts(w.Apply), "app")
	expect(t, "the secret", e.in("app", "echo $TOKEN"), "second token")

	image := func() string { return e.Run(e.cli + " inspect --format '{{.Image}}' shop-app-1") }
	images := []string{image()}
	for _, version := range []string{"2", "3", "4"} {
		w.Write("version", version)
		expect(t, "restarts for a build", e.restarts(w.Apply), "app")
		images = append(images, image())
	}
	expect(t, "the oldest image is there", e.Holds(e.cli+" image inspect "+images[0]), false)
	expect(t, "the previous image is there", e.Holds(e.cli+" image inspect "+images[2]), true)
	expect(t, "releases", e.Run("ls /root/.concerto-compose/shop/services/app/releases | wc -l"), "3")

	// The bad build takes the image's name, and the files of the good one are gone from here.
	w.Write("version", "5")
	e.edit("    build: .\n", "    build: .\n    entrypoint: [sh, -c, 'echo last words; exit 3']\n")
	w.TryApply().Fails("last words", "Reverted", "Still down: nothing")
	expect(t, "the image after a revert", image(), images[3])

	e.command = "no-such-compose"
	e.configure(secrets)
	expect(t, "restarts without Compose", e.restarts(func(...string) tftest.Result {
		return w.TryApply().Fails("cannot run Compose as `no-such-compose`", "docker-compose-plugin")
	}), "")
}

func TestComposeAdoption(t *testing.T) {
	e := startEngine(t, "podman", tftest.Terraform)
	w := e.w
	project := quick + `services:
  web:
    <<: *quick
    image: localhost/box
    volumes: ["./data:/data", "cache:/cache"]
    depends_on: { setup: { condition: service_completed_successfully } }
  setup:
    image: localhost/box
    command: [sh, -c, "echo ran >>/cache/log"]
    volumes: ["cache:/cache"]
volumes:
  cache:
`
	w.Write("compose.yaml", project)
	e.Run("mkdir -p /srv/shop; cd /srv/shop; cat >compose.yaml <<'END'\n" + project + "END\n" + e.command + " up -d; echo row >data/row")
	names := e.cli + " ps -a --format '{{.Names}}' | sort; " + e.cli + " volume ls -q; " + e.cli + " network ls --format '{{.Name}}' | sort"
	plain := e.Run(names)

	e.configure("")
	w.TryApply().Fails("exists on this host already", "assume = true")
	e.configure("assume = true")
	w.TryApply().Fails(`set directory = "/srv/shop"`)
	const adopt = "assume = true\ndirectory = \"/srv/shop\""
	e.configure(adopt)
	expect(t, "restarts for an adoption", e.restarts(w.Apply), "")
	w.ExpectEmptyPlan()

	e.edit("    depends_on:", "    entrypoint: ['false']\n    depends_on:")
	w.TryApply().Fails("Reverted", "Still down: nothing")
	expect(t, "the data", e.in("web", "cat /data/row /cache/log"), "row\nran")
	expect(t, "names", e.Run(names), plain)

	// A private registry knows only the host's own log-in. Without a health check, the container has to keep running.
	hash, err := bcrypt.GenerateFromPassword([]byte("sesame"), bcrypt.MinCost)
	check(t, err)
	e.Run(fmt.Sprintf(`mkdir -p /etc/docker/registry /etc/containers/registries.conf.d; echo 'ci:%s' >/etc/docker/registry/users
printf '[[registry]]\nlocation = "localhost:5000"\ninsecure = true\n' >/etc/containers/registries.conf.d/test.conf
SYSTEMD_OFFLINE=1 apt-get install -yq docker-registry >/dev/null
echo '{version: 0.1, storage: {filesystem: {rootdirectory: /var/lib/docker-registry}}, http: {addr: "127.0.0.1:5000"}, auth: {htpasswd: {realm: test, path: /etc/docker/registry/users}}}' >/etc/docker/registry/config.yml
systemctl daemon-reload; systemctl restart docker-registry podman.service
until curl -s localhost:5000 >/dev/null; do sleep 0.1; done
tar -C /root/box -c bin | podman import -q --change 'ENV PATH=/bin' - localhost:5000/private:1
podman push -q --creds ci:sesame localhost:5000/private:1; podman rmi localhost:5000/private:1`, hash))
	w.Write("compose.yaml", strings.Replace(project, "volumes:\n  cache:", "  extra:\n    image: localhost:5000/private:1\n    command: [sleep, '2']\nvolumes:\n  cache:", 1))
	w.TryApply().Fails("For a private registry, log in on this host as root")
	e.Run("podman login --authfile /root/.docker/config.json -u ci -p sesame localhost:5000")
	w.TryApply().Fails("shop-extra-1 is exited", "If extra is meant to end")
	e.edit("[sleep, '2']", "[sleep, '9999']\n    stop_signal: SIGKILL")
	expect(t, "restarts for a new service", e.restarts(w.Apply), "extra")

	// Compose would offer to make the volume anew.
	e.edit("volumes:\n  cache:", "volumes:\n  cache: { labels: { tier: gold } }")
	w.Apply()
	expect(t, "the volume", e.in("web", "cat /cache/log"), "ran\nran")
	for setting, edited := range map[string]string{
		"volume shop_cache":    "volumes:\n  cache: { driver_opts: { type: tmpfs, device: tmpfs }, labels:",
		"network shop_default": "networks: { default: { internal: true } }\nvolumes:\n  cache: { labels:",
	} {
		const unedited = "volumes:\n  cache: { labels:"
		e.edit(unedited, edited)
		expect(t, "restarts for a new setting of the "+setting, e.restarts(func(...string) tftest.Result {
			return w.TryApply().Fails("The settings of the "+setting+" have changed", "Still down: nothing")
		}), "")
		e.edit(edited, unedited)
	}

	e.configure(adopt + "\nprotect = false")
	w.Apply()
	w.Destroy()
	expect(t, "what is left", e.Run(e.cli+" ps -aq; "+e.cli+" volume ls -q; cat /srv/shop/data/row; ls /srv/shop"), "shop_cache\nrow\ncompose.yaml\ndata")
}
