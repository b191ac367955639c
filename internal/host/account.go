package host

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/phrase"
)

const superuser, noAccount = "root", "the host has no such account"

// account says whom an action runs as: "" for the login user, superuser, or a guest, which is any other.
func (l *link) account(ctx context.Context, a Action) (string, error) {
	if a.User == "" {
		return l.likelyAccount(a, ""), nil
	}
	answer, err := l.call(ctx, words("c_account", a.User))
	if err == nil && answer.status != 0 {
		err = refuse("its `user` is %q, and %s", a.User, noAccount)
	}
	return string(answer.output), err
}

// likelyAccount is account without asking. It takes a `user` at its name, though that may be missing, or stand for another account.
func (l *link) likelyAccount(a Action, login string) string {
	account := a.User
	if account == "" && a.Sudo {
		account = superuser
	}
	if a.User != "" && a.User == login || account == superuser && l.isRoot {
		return ""
	}
	return account
}

func isGuest(account string) bool { return account != "" && account != superuser }

// view is where a script finds its files. A guest gets copies, in a directory of its own.
type view struct {
	dir, output string
	// copies maps each of a guest's paths to the original. It is nil for other accounts.
	copies map[string]string
}

func newView(account, dir, output string) view {
	if !isGuest(account) {
		return view{dir: dir, output: output}
	}
	// Unlike the work directory's name, this one is on no command line before the directory exists.
	dir = "/tmp/concerto." + randomName()
	return view{dir: dir, output: dir + "/out", copies: map[string]string{}}
}

// show makes a file visible to the script, and returns the path that it has there.
func (v view) show(original, name string) string {
	if v.copies == nil {
		return original
	}
	v.copies[v.dir+"/"+name] = original
	return v.dir + "/" + name
}

// guestFiles returns the scripts for both sides of sudo, which carry over all that has been shown.
func (v view) guestFiles(account, work string) map[string]string {
	var send, receive []string
	for _, path := range slices.Sorted(maps.Keys(v.copies)) {
		send, receive = append(send, words("c_send", v.copies[path])), append(receive, words("c_receive", path))
	}
	const files = "c_files() { %s; }\n"
	theirs := fmt.Sprintf("{\nc_work=%s c_mark=%s\n"+files+"%s}\n",
		phrase.ShellWord(v.dir), phrase.ShellWord(endOfLog(work)), strings.Join(receive, " && "), guest())
	return map[string]string{
		"guest": theirs,
		"account": fmt.Sprintf("c_user=%s c_bytes=%d c_mark=%s\n"+files+"%s",
			phrase.ShellWord(account), len(theirs), phrase.ShellWord(endOfLog(work)), strings.Join(send, " && "), hosting()),
	}
}
