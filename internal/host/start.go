package host

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/phrase"
)

// Larger files take a session of their own, since shells read slowly.
const maxInlineBytes = 64 << 10

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// refusal says why an action was certainly not started.
type refusal struct{ problem string }

func (r *refusal) Error() string { return r.problem }

func refuse(format string, arguments ...any) error {
	return &refusal{fmt.Sprintf(format, arguments...)}
}

func (a Action) validate() error {
	if strings.Contains(a.Script, "\x00") {
		return refuse("the script holds a NUL byte; it may have been saved as UTF-16")
	}
	for _, names := range []iter.Seq[string]{maps.Keys(a.Env), maps.Keys(a.Files), maps.Keys(a.Uploads)} {
		for name := range names {
			if !variableName.MatchString(name) {
				return refuse("%q is not a valid name for a variable", name)
			}
		}
	}
	return nil
}

// errMisjudged says that a hasty start has assumed too much, and started nothing.
var errMisjudged = errors.New("the start has to be tried again")

// start claims the run id and starts the action, unless the id is taken. The
// command "watch" goes in the same request, to save a round trip.
func (r *run) start(ctx context.Context, l *link, watch string) error {
	m, a := r.machine, r.action
	m.startsBegun.Add(1)
	defer m.startsEnded.Add(1)
	if checkNames(a.Obsolete) == nil {
		_, _ = l.send(ctx, words("c_forget", l.space(a.Space), a.Obsolete))
	}
	if r.isCheck {
		if err := r.startAs(ctx, l, l.likelyAccount(a, m.target.User), watch, true); !errors.Is(err, errMisjudged) {
			return err
		}
	}
	account, err := l.account(ctx, a)
	if err != nil {
		return err
	}
	return r.startAs(ctx, l, account, watch, false)
}

// startAs is start for one account. A hasty one waits for no answer to other requests, and has the host test what it assumes.
func (r *run) startAs(ctx context.Context, l *link, account, watch string, hasty bool) error {
	m, a := r.machine, r.action
	work := l.newWorkDir(ctx, l.space(a.Space))
	discard := words("rm -rf", l.space(a.Space)+"/"+work)
	steps, err := r.stage(ctx, l, work, account)
	if err == nil {
		err = r.armRescues(ctx, l, work)
	}
	if err != nil {
		_, _ = l.send(ctx, discard)
		return err
	}
	hasPassword := m.sudoPassword(l) != ""
	weight := int64(soleElevation)
	if hasty {
		weight, steps = 1, assumptions(a.User, account, hasPassword)+steps
	}
	if account != "" {
		// A start knows what sudo has said to those before it. A wrong password is then tried only once, and locks no account.
		if err := m.elevating.Acquire(ctx, weight); err != nil {
			return err
		}
		defer m.elevating.Release(weight)
		if problem := m.sudo.earlier(account); problem != "" {
			_, _ = l.send(ctx, discard)
			if hasty {
				// That the account is missing would say more.
				return errMisjudged
			}
			return &refusal{problem}
		}
	}
	if r.isAttended(account) {
		watch = ":"
	}
	r.works, r.sentOn = append(r.works, work), l.boot
	const request = "(%s)\nc_status=$?\n[ $c_status = 0 ] || %s\ncase $c_status in 0 | 100) %s ;; 101) c_refused=1 ;; esac\nc_return $c_status"
	answer, err := l.call(ctx, fmt.Sprintf(request, steps, discard, watch))
	switch {
	case err != nil:
		return err
	case answer.status == 0, answer.status == statusNo:
		return nil
	case answer.status == statusMisjudged && hasty:
		return errMisjudged
	case answer.status == statusSudoRefused:
		return &refusal{m.sudo.explain(account, answer.text(), hasPassword, l.shell.Unverified)}
	}
	l.facts.forget()
	return refuse("the action's files could not be set up in %s; is the disk full? %s", l.root, answer.text())
}

// assumptions are the first lines of a hasty start. The shell takes requests in turn, so it knows of a refusal before we do.
func assumptions(user, account string, hasPassword bool) (lines string) {
	if account != "" && hasPassword {
		lines += fmt.Sprintf("[ -z \"$c_refused\" ] || exit %d\n", statusMisjudged)
	}
	if user != "" {
		lines += fmt.Sprintf("c_said=$(%s) && [ \"$c_said\" = %s ] || exit %d\n", words("c_account", user), phrase.ShellWord(account), statusMisjudged)
	}
	return lines
}

// stage copies what is large, and returns the command that does the rest.
func (r *run) stage(ctx context.Context, l *link, work, account string) (string, error) {
	m, a := r.machine, r.action
	if err := a.validate(); err != nil {
		return "", err
	}
	space := l.space(a.Space)
	dir := space + "/" + work
	script := phrase.NormaliseScript(a.Script)
	files := map[string]string{"script": script}
	room, err := l.room(ctx, a)
	if err != nil {
		return "", err
	}
	env, err := fit(a, room, isShell(interpreter(script)))
	if err != nil {
		return "", err
	}
	variables := env.exported
	seen := newView(account, dir, space+"/"+a.ID+".out")
	variables["CONCERTO_OUTPUT"] = seen.output
	for i, name := range slices.Sorted(maps.Keys(a.Files)) {
		file := fmt.Sprintf("file.%d", i)
		files[file], variables[name] = a.Files[name], seen.dir+"/"+file
	}
	claim, steps := work+" "+l.boot, []string{words("c_prepare", space, a.ID, work)}
	for _, text := range a.Facts {
		name, step, err := m.stageFact(ctx, l, space, text)
		if err != nil {
			return "", err
		}
		claim, steps = claim+" "+name, append(steps, step)
	}
	upload := func(name string, u Upload) (string, error) {
		entry, path, err := m.upload(ctx, l, space, u)
		if refused, certain := errors.AsType[*refusal](err); certain {
			err = refuse("uploading %s: %s", name, refused.problem)
		}
		claim += " " + entry
		if info, missing := os.Stat(u.Path); missing == nil && !info.IsDir() {
			return seen.show(path, strings.TrimPrefix(path, space+"/")), err
		}
		// A directory goes with its manifest.
		return seen.show(space+"/"+entry, entry) + strings.TrimPrefix(path, space+"/"+entry), err
	}
	for name, u := range a.Uploads {
		if variables[name], err = upload(name, u); err != nil {
			return "", err
		}
	}
	sources := make([]string, len(a.Placements))
	for i, p := range a.Placements {
		if p.uploads() {
			sources[i], err = upload(phrase.Path(p.Path), p.Upload)
		} else if name := fmt.Sprintf("file.source.%d", i); p.needsSource() {
			files[name], sources[i] = p.Content, seen.dir+"/"+name
		}
		if err != nil {
			return "", err
		}
	}
	setUp, program := launchParts(seen.dir, interpreter(script), env, files)
	command, places := words("exec", program...), len(a.Placements)+len(a.Validations) > 0
	if places {
		command = around(a, seen.dir, command, sources, files)
	}
	var begin []string
	switch {
	case !r.isAttended(account):
		begin, steps = starter(account, m.sudoPassword(l)), append(steps, "c_furnish")
		setUp = fmt.Sprintf("echo $$ 1<>%s\n", phrase.ShellWord(seen.dir+"/pid")) + setUp
	case places || program[0] != "/bin/sh":
		// Only a shell is sure to say by its exit code that an interpreter is missing.
		begin = r.attendant("c_session", "/bin/sh", dir+"/launch")
	default:
		begin, command = r.attendant(".", dir+"/launch"), words("c_session", program...)
	}
	files["launch"] = setUp + command + "\n"
	if isGuest(account) {
		for name := range files {
			seen.show(dir+"/"+name, name)
		}
		maps.Copy(files, seen.guestFiles(account, work))
	}
	maps.Copy(files, r.confirmationFiles(dir))
	if len(a.Locks) > 0 {
		files["locks"] = r.lockScript(l, randomName())
	}
	if timeout := max(a.Timeout, 0); !r.isAttended(account) {
		files["about"] = fmt.Sprintf("%s %s %s\n", seconds(timeout), wholeSeconds(timeout), a.ID)
	}

	for name, content := range files {
		if (len(content) <= maxInlineBytes || name == "launch" && len(a.Placements) > 0) && !strings.Contains(content, "\x00") {
			steps = append(steps, words("c_put", name, content))
		} else if err := m.transfer(ctx, l, spot{dir: dir, name: name}, strings.NewReader(content)); err != nil {
			return "", err
		}
	}
	flush := ":"
	if a.Reboots {
		flush = "sync"
	}
	launch := append([]string{claim, flush}, begin...)
	return strings.Join(append(steps, words("c_launch", launch...)), " && "), nil
}

// launchParts returns the lines that set the variables, and the command that starts the script. It adds the files that these need.
func launchParts(dir string, command []string, env environment, files map[string]string) (setUp string, start []string) {
	var launch, unexported strings.Builder
	for _, notice := range env.notices {
		fmt.Fprintln(&launch, words(`printf '[%s]\n'`, notice))
	}
	for name, value := range env.exported {
		fmt.Fprintf(&launch, "export %s=%s\n", name, phrase.ShellWord(value))
	}
	for name, value := range env.inShell {
		// An inherited variable of the same name would be exported.
		fmt.Fprintf(&unexported, "unset %[1]s; %[1]s=%[2]s\n", name, phrase.ShellWord(value))
	}
	if len(env.inShell) > 0 {
		files["file.variables"] = unexported.String()
		command = append(command, "-c", `. "${0%/*}/file.variables"; . "$0"`)
	}
	return launch.String(), append(command, dir+"/script")
}
