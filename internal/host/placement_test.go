package host_test

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/testkit/sshtest"
	"terraform-provider-concerto/internal/tree"
)

const hostile = "-it's \"$(x)\" `y` *\\n\n é ./ж\n"

var hostileName = strings.ReplaceAll(hostile, "/", "")

func put(path, content string) host.Placement {
	return host.Placement{Path: path, Content: content, Mode: 0o640, Holder: "one", Change: rand.Text()}
}

func with(p host.Placement, op host.FileOp) host.Placement {
	p.Op = op
	return p
}

func placing(script string, placements ...host.Placement) host.Action {
	a := action(script)
	a.Placements = placements
	return a
}

func findings(result host.Result) string {
	var found []string
	for _, note := range result.FileNotes {
		found = append(found, string(note.Finding))
	}
	return strings.Join(found, " ")
}

// directory makes an upload. A content that starts with "->" is a link, one with "#!" a program, and "/" a directory.
func directory(t testing.TB, entries map[string]string) host.Upload {
	root := filepath.Join(t.TempDir(), "dist")
	must(t, os.Mkdir(root, 0o755))
	for name, content := range entries {
		path := filepath.Join(root, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		switch target, isLink := strings.CutPrefix(content, "->"); {
		case isLink:
			must(t, os.Symlink(target, path))
		case content == "/":
			must(t, os.MkdirAll(path, 0o755))
		case strings.HasPrefix(content, "#!"):
			must(t, os.WriteFile(path, []byte(content), 0o755))
		default:
			write(t, path, content)
		}
	}
	hash, err := tree.Hash(root)
	must(t, err)
	return host.Upload{Path: root, SHA256: hash}
}

func putDirectory(path string, u host.Upload) host.Placement {
	p := put(path, "")
	p.Upload = u
	return p
}

func holds(t testing.TB, path string, u host.Upload) {
	t.Helper()
	if hash, err := tree.Hash(path); err != nil || hash != u.SHA256 {
		t.Fatalf("the directory is not the upload (%v):\n%q", err, filesUnder(path))
	}
}

func modeOf(t testing.TB, path string) fs.FileMode {
	t.Helper()
	info, err := os.Lstat(path)
	must(t, err)
	return info.Mode().Perm()
}

func names(t testing.TB, dir string) string {
	t.Helper()
	entries, err := os.ReadDir(dir)
	must(t, err)
	var all []string
	for _, entry := range entries {
		all = append(all, entry.Name())
	}
	return strings.Join(all, " ")
}

// exerciseFiles takes a file and a directory with hostile names through their lives. user may be empty.
func exerciseFiles(t *testing.T, m *host.Machine, dir, user string) {
	run := func(script string, want host.Outcome, placements ...host.Placement) host.Result {
		t.Helper()
		a := placing(script, placements...)
		a.User = user
		return expect(t, m, a, want)
	}
	parent := filepath.Join(dir, hostileName)
	file, root := filepath.Join(parent, hostileName), filepath.Join(parent, "d"+hostileName)
	first := directory(t, map[string]string{hostileName + "/" + hostileName: "1", "run": "#!", "link": "->" + hostileName, "empty": "/", "turns": "file"})
	second := directory(t, map[string]string{hostileName + "/" + hostileName: "2", "run": "plain", "link": "->run", "turns/deep/er": "directory"})
	second.Follows = first.SHA256
	old := []host.Placement{put(file, hostile), putDirectory(root, first)}
	run("true", host.Succeeded, old...)
	equal(t, fmt.Sprint(modeOf(t, file), modeOf(t, root), modeOf(t, root+"/run"), modeOf(t, root+"/turns")), "-rw-r----- -rwxr-x--- -rwxr-x--- -rw-r-----")
	equal(t, run("exit 3", host.Failed, put(file, "refused"), putDirectory(root, second)).ExitCode, 3)
	equal(t, read(t, file), hostile)
	holds(t, root, first)
	write(t, file, "edited")
	equal(t, findings(run("true", host.Succeeded, with(old[0], host.Compare), with(old[1], host.Compare))), "content")
	result := run("true", host.Succeeded, put(file, "new"), putDirectory(root, second))
	equal(t, read(t, file)+" "+read(t, result.FileNotes[0].Copy), "new edited")
	must(t, os.RemoveAll(filepath.Dir(filepath.Dir(filepath.Dir(result.FileNotes[0].Copy)))))
	holds(t, root, second)
	equal(t, findings(run("true", host.Succeeded, with(old[0], host.Compare), with(old[1], host.Compare))), "unedited content")
	run("true", host.Succeeded, with(old[0], host.Release), with(old[1], host.Release))
	equal(t, names(t, parent), "")
}

func localMachine(t *testing.T) *host.Machine {
	return newPool(t, host.Settings{LocalDir: t.TempDir()}).Machine(host.Target{Local: true})
}

func TestAFileThatWasThereComesBackWithItsLastHolder(t *testing.T) {
	t.Parallel()
	m, path := localMachine(t), write(t, t.TempDir()+"/conf", "packaged")
	must(t, os.Chmod(path, 0o604))
	one, two := put(path, "ours"), put(path, "ours")
	two.Holder = "two"
	equal(t, findings(expect(t, m, placing("true", one, two), host.Succeeded)), "")
	logOf(t, m, placing("true", with(one, host.Release)))
	equal(t, read(t, path), "ours")
	for range 2 {
		logOf(t, m, placing("true", with(two, host.Release)))
		equal(t, fmt.Sprint(read(t, path), modeOf(t, path)), "packaged-rw----r--")
	}
}

func TestAFailedValidationStartsNothing(t *testing.T) {
	t.Parallel()
	m, dir := localMachine(t), t.TempDir()
	old := put(dir+"/old", "1")
	logOf(t, m, placing("true", old))
	a := placing("touch "+dir+"/ran", with(put(old.Path, ""), host.Vacate), put(dir+"/new", "2"))
	a.Validations = []host.Validation{{Path: "conf", Script: `ls ` + dir + `; cat "$F"; exit $CODE`, Env: map[string]string{"CODE": "1"}, Files: map[string]string{"F": "f"}}}
	result := expect(t, m, a, host.Refused)
	equal(t, string(result.Log)+" "+result.Problem, "new\nf `validate` of conf has failed")
	equal(t, names(t, dir), "old")
}

func TestATrialThatWasCutOffIsTakenBack(t *testing.T) {
	t.Parallel()
	m, dir := localMachine(t), t.TempDir()
	kept, dropped, added := put(dir+"/kept", "1"), put(dir+"/dropped", "1"), put(dir+"/added", "2")
	logOf(t, m, placing("true", kept, dropped))
	trial := placing("true", put(kept.Path, "2"), with(put(dropped.Path, ""), host.Vacate), added)
	for i := range trial.Placements {
		trial.Placements[i].Until = host.UntilValidated
	}
	trial.Validations = []host.Validation{{Script: "kill -KILL 0"}}
	expect(t, m, trial, host.Failed)
	equal(t, findings(expect(t, m, placing("true", with(kept, host.Compare), with(dropped, host.Compare)), host.Succeeded)), "content missing")
	write(t, dropped.Path, "1")
	logOf(t, m, placing("true", with(kept, host.Supply), with(dropped, host.Release), with(added, host.Release)))
	equal(t, names(t, dir)+read(t, kept.Path), "kept1")
}

func TestKeptCopiesAreBounded(t *testing.T) {
	t.Parallel()
	m, path := localMachine(t), t.TempDir()+"/conf"
	var kept string
	for i := range 8 {
		write(t, path, fmt.Sprint("edit ", i))
		if notes := expect(t, m, placing("true", put(path, "ours")), host.Succeeded).FileNotes; i > 0 {
			kept = notes[0].Copy
		}
	}
	equal(t, fmt.Sprint(slices.Sorted(maps.Values(filesUnder(filepath.Dir(filepath.Dir(kept)))))), "[edit 3 edit 4 edit 5 edit 6 edit 7]")
}

func TestADirectoryLosesOnlyWhatWasWritten(t *testing.T) {
	t.Parallel()
	m, root := localMachine(t), t.TempDir()
	write(t, root+"/index", "packaged")
	write(t, root+"/logo", "packaged")
	first := putDirectory(root, directory(t, map[string]string{"index": "1", "logo": "1", "old/a": "1", "cache/a": "1"}))
	logOf(t, m, placing("true", first))
	write(t, root+"/cache/theirs", "data")
	equal(t, findings(expect(t, m, placing("true", with(first, host.Compare)), host.Succeeded)), "")
	must(t, os.Chmod(root+"/old/a", 0o666))
	equal(t, findings(expect(t, m, placing("true", with(first, host.Compare)), host.Succeeded)), "mode")

	blocked := expect(t, m, placing("true", putDirectory(root, directory(t, map[string]string{"index": "2", "cache": "now a file"}))), host.Refused)
	contains(t, string(blocked.Log), "cache is a directory that holds other files")
	equal(t, read(t, root+"/index")+read(t, root+"/cache/a")+read(t, root+"/logo"), "111")

	second := putDirectory(root, directory(t, map[string]string{"index": "2"}))
	logOf(t, m, placing("true", second))
	show := func() string { return strings.ReplaceAll(fmt.Sprint(filesUnder(root), names(t, root)), root+"/", "") }
	equal(t, show(), "map[cache/theirs:data index:2 logo:packaged]cache index logo")
	logOf(t, m, placing("true", with(second, host.Release)))
	equal(t, show(), "map[cache/theirs:data index:packaged logo:packaged]cache index logo")
}

func TestADirectoryIsSwappedUnlessAProgramRunsInIt(t *testing.T) {
	t.Parallel()
	m, root := localMachine(t), t.TempDir()+"/app"
	inode := func(version, script string) os.FileInfo {
		u := directory(t, map[string]string{"a": version, "b/c": version})
		logOf(t, m, placing(script, putDirectory(root, u)))
		holds(t, root, u)
		info, err := os.Stat(root)
		must(t, err)
		return info
	}
	first, second := inode("1", "true"), inode("2", "cd "+root+"; sleep 60 & echo $! >../pid")
	equal(t, os.SameFile(first, second), false)
	equal(t, os.SameFile(inode("3", "kill $(cat "+root+"/../pid)"), second), true)
}

func TestOnlyChangedFilesTravel(t *testing.T) {
	t.Parallel()
	m := localMachine(t)
	copyOf := func(u host.Upload) string {
		a := action(`printf %s "$U"`)
		a.Uploads = map[string]host.Upload{"U": u}
		path := logOf(t, m, a)
		holds(t, path, u)
		return path
	}
	same := func(a, b string) bool {
		x, errX := os.Stat(a + "/lib/same")
		y, errY := os.Stat(b + "/lib/same")
		return errX == nil && errY == nil && os.SameFile(x, y)
	}
	first := directory(t, map[string]string{"lib/same": "s", "lib/v": "1", "gone/a": "a"})
	second := directory(t, map[string]string{"lib/same": "s", "lib/v": "2"})
	second.Follows = first.SHA256
	old := copyOf(first)
	equal(t, same(old, copyOf(second)), true)
	holds(t, old, first)

	must(t, os.RemoveAll(first.Path))
	has, err := m.HasUpload(t.Context(), "space", first)
	equal(t, has && err == nil, true)
	eventually(t, "an edit to be seen", func() bool {
		write(t, old+"/lib/same", "edited")
		has, err = m.HasUpload(t.Context(), "space", first)
		return !has && err == nil
	})
	copyOf(second)

	changed := directory(t, map[string]string{"a": "planned"})
	write(t, changed.Path+"/a", "later")
	contains(t, expect(t, m, placing("true", putDirectory(t.TempDir(), changed)), host.Refused).Problem, "changed since the plan")
}

func TestAPlantedLinkIsNotFollowed(t *testing.T) {
	t.Parallel()
	m, dir := localMachine(t), t.TempDir()
	victim := write(t, dir+"/private/conf", "private")
	must(t, os.Mkdir(dir+"/open", 0o755))
	must(t, os.Symlink("../private", dir+"/open/link"))
	must(t, os.Symlink(victim, dir+"/open/conf"))
	logOf(t, m, placing("true", put(dir+"/open/link/trusted", "x"), put(dir+"/open/conf", "replaces the link")))
	equal(t, names(t, dir+"/private"), "conf trusted")

	must(t, os.Chmod(dir+"/open", 0o777))
	contains(t, string(expect(t, m, placing("true", put(dir+"/open/link/conf", "x")), host.Refused).Log), "could have planted")

	site := directory(t, map[string]string{"sub/conf": "site"})
	logOf(t, m, placing("true", putDirectory(dir+"/site", site)))
	must(t, os.RemoveAll(dir+"/site/sub"))
	must(t, os.Symlink("../private", dir+"/site/sub"))
	logOf(t, m, placing("true", putDirectory(dir+"/site", site)))
	holds(t, dir+"/site", site)
	equal(t, read(t, victim), "private")
}

func TestAFullDiskLeavesTheOldFiles(t *testing.T) {
	t.Parallel()
	m := machine(t, targetOf(sshtest.Start(t, sshtest.Options{HomeSize: "1m"})))
	old := directory(t, map[string]string{"a": "1", "b": "1"})
	logOf(t, m, placing("true", put("conf", "1"), putDirectory("site", old)))
	// Each fits once, as a copy for the action, and not twice.
	big := strings.Repeat("x", 550<<10)
	for _, p := range []host.Placement{put("conf", big), putDirectory("site", directory(t, map[string]string{"a": "2", "b": big}))} {
		contains(t, string(expect(t, m, placing("true", p), host.Refused).Log), "No space left")
		equal(t, logOf(t, m, action("cat conf site/*; ls -A . site | grep -c '^.concerto[.]' || :")), "1110\n")
	}
	equal(t, logOf(t, m, placing("cat conf", put("conf", "2"))), "2")
}

func TestFilesAddNoRoundTrip(t *testing.T) {
	t.Parallel()
	m, relay := distant(t)
	must(t, m.Connect(t.Context()))
	const actions = 8
	before := relay.RoundTrips()
	for i := range actions {
		logOf(t, m, placing("cat a", put("a", fmt.Sprint(i)), put("b/c", fmt.Sprint(i))))
	}
	if trips := relay.RoundTrips() - before; trips >= 2*actions-actions/4 {
		t.Errorf("%d actions took %d round trips", actions, trips)
	}
}

func TestFilesAreWrittenAsTheActionsAccount(t *testing.T) {
	t.Parallel()
	server, target := unprivileged(t, sshtest.Options{Sudoers: "deploy ALL=(ALL) NOPASSWD: /bin/sh"}, "")
	m, dir := machine(t, target), filepath.Dir(server.Home)+"/etc"
	p := put(dir+"/conf", "x")
	contains(t, expect(t, m, placing("true", p), host.Refused).Problem, p.Path)
	p.Owner, p.Group = sshtest.Service, "daemon"
	a := placing("stat -c %U:%G "+p.Path, p)
	a.Sudo = true
	equal(t, logOf(t, m, a), sshtest.Service+":daemon\n")
	a.ID, a.Placements[0].Owner = rand.Text(), "nobody here"
	contains(t, string(expect(t, m, a, host.Refused).Log), "no such account")
}
