package ssh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"

	"terraform-provider-concerto/internal/host"
)

// sshOptions holds the values of each option, by its name in lower case.
type sshOptions map[string][]string

// one returns an option's only value, or "" if it is unset or "none".
func (o sshOptions) one(name string) string {
	if value := cmp.Or(o[name]...); value != "none" {
		return value
	}
	return ""
}

// includePattern makes a path stand for itself within the quotes of an Include.
var includePattern = strings.NewReplacer(`\`, `\\\\`, `"`, `\"`, "*", "[*]", "?", "[?]", "[", "[[]")

// configArguments has ssh read a file and, after the user's usual one, the system's too, which -F leaves out.
func configArguments(file, accountHome string) (arguments []string, remove func(), err error) {
	usual := expandHome("~/.ssh/config")
	switch {
	case sameFile(file, filepath.Join(accountHome, ".ssh", "config")):
		return nil, func() {}, nil
	case !sameFile(file, usual):
		return []string{"-F", file}, func() {}, nil
	}
	// HOME is not the account's home, as in many containers, and ssh goes by the account.
	both, err := os.CreateTemp("", "ssh_config")
	if err != nil {
		return nil, nil, err
	}
	remove = func() { _ = os.Remove(both.Name()) }
	_, err = fmt.Fprintf(both, "Include \"%s\"\nInclude /etc/ssh/ssh_config\n", includePattern.Replace(filepath.ToSlash(usual)))
	if err := errors.Join(err, both.Close()); err != nil {
		remove()
		return nil, nil, err
	}
	return []string{"-F", both.Name()}, remove, nil
}

func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

// askOpenSSH returns what "ssh -G" makes of a target: no library reads Match blocks as it does.
func (d *dialer) askOpenSSH(ctx context.Context, t host.Target, more ...string) (sshOptions, error) {
	accountHome := ""
	if account, err := user.Current(); err == nil {
		accountHome = account.HomeDir
	}
	files, remove, err := configArguments(expandHome(d.settings.SSHConfigFile), accountHome)
	if err != nil {
		return nil, fmt.Errorf("reading ssh_config_file: %w", err)
	}
	defer remove()
	arguments := slices.Concat([]string{"-G", "-T"}, files, more)
	if t.User != "" {
		arguments = append(arguments, "-l", t.User)
	}
	if t.Port != 0 {
		arguments = append(arguments, "-p", strconv.Itoa(t.Port))
	}
	command := exec.CommandContext(ctx, "ssh", append(arguments, "--", strings.Trim(t.Address, "[]"))...)
	var complaint strings.Builder
	command.Stderr = &complaint
	output, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("reading ssh_config_file with ssh -G: %w: %s",
			err, strings.TrimSpace(complaint.String()))
	}
	options := sshOptions{}
	for line := range strings.Lines(string(output)) {
		name, value, _ := strings.Cut(strings.TrimRight(line, "\r\n"), " ")
		options[name] = append(options[name], value)
	}
	return options, nil
}

func (s *server) applyConfig(ctx context.Context, r *route) error {
	options, err := s.dialer.askOpenSSH(ctx, s.target)
	if err != nil {
		return err
	}
	r.host, r.port, r.user = cmp.Or(options["hostname"]...), cmp.Or(options["port"]...), cmp.Or(options["user"]...)
	if err := r.applyKeyOptions(options); err != nil {
		return err
	}
	if searchesKeys(s.target.Credentials) {
		if err := s.applyLoginOptions(ctx, r, options); err != nil {
			return err
		}
	}
	if r.jump != nil {
		return nil
	}
	if r.proxyCommand, err = proxyCommandOf(s.target, options); err != nil {
		return err
	}
	r.jump, err = s.dialer.jumps(ctx, s.target, options, 0)
	return err
}

func (r *route) applyKeyOptions(options sshOptions) error {
	r.keyAlias = options.one("hostkeyalias")
	r.strictHostKeys = options.one("stricthostkeychecking") == "true"
	r.sha1Authorities = slices.Contains(strings.Split(options.one("casignaturealgorithms"), ","), ssh.KeyAlgoRSA)
	own, _ := splitFiles(options.one("userknownhostsfile"))
	global, _ := splitFiles(options.one("globalknownhostsfile"))
	r.knownHostsFiles = append(own, global...)
	var complete bool
	if r.revocationFiles, complete = splitFiles(options.one("revokedhostkeys")); !complete {
		return fmt.Errorf("RevokedHostKeys in ssh_config_file: cannot find %s", options.one("revokedhostkeys"))
	}
	return nil
}

func (s *server) applyLoginOptions(ctx context.Context, r *route, options sshOptions) (err error) {
	r.identitiesOnly = options.one("identitiesonly") == "yes"
	switch socket := cmp.Or(options["identityagent"]...); {
	case socket == "", socket == "SSH_AUTH_SOCK":
	case socket == "none":
		r.agentSocket = ""
	case socket[0] == '$':
		r.agentSocket = os.Getenv(socket[1:])
	default:
		r.agentSocket = expandHome(socket)
	}
	if r.identityFiles, err = s.expandPaths(ctx, options["identityfile"]); err != nil {
		return fmt.Errorf("IdentityFile: %w", err)
	}
	if r.certificateFiles, err = s.expandPaths(ctx, options["certificatefile"]); err != nil {
		return fmt.Errorf("CertificateFile: %w", err)
	}
	return nil
}

// expandPaths fills in the tokens and variables that "ssh -G" leaves in the names of key files. It does expand
// a ControlPath, which takes the same tokens, so each token means what it does to the installed version.
func (s *server) expandPaths(ctx context.Context, paths []string) (expanded []string, err error) {
	for _, path := range paths {
		if path == "none" {
			continue
		}
		rest := strings.TrimPrefix(path, "~/")
		if strings.ContainsAny(rest, "%$~") {
			options, err := s.dialer.askOpenSSH(ctx, s.target, "-S", rest)
			if err != nil {
				return nil, err
			}
			path = strings.TrimSuffix(path, rest) + options.one("controlpath")
		}
		expanded = append(expanded, expandHome(path))
	}
	return expanded, nil
}

// splitFiles finds the files of a list that "ssh -G" has joined with spaces, which their names may hold too.
// Each is the longest run of words that names a file. The list is complete if no word is left over.
func splitFiles(list string) (files []string, complete bool) {
	if list == "" {
		return nil, true
	}
	complete = true
	for words := strings.Split(list, " "); len(words) > 0; {
		n := len(words)
		for ; n > 0; n-- {
			if path := expandHome(strings.Join(words[:n], " ")); isFile(path) {
				files = append(files, path)
				break
			}
		}
		words, complete = words[max(n, 1):], complete && n > 0
	}
	return files, complete
}

// expandProxyTokens fills in the tokens of ProxyCommand and ProxyJump.
func expandProxyTokens(text string, t host.Target, options sshOptions) (string, error) {
	original := strings.Trim(t.Address, "[]")
	values := map[byte]string{
		'%': "%", 'h': cmp.Or(options["hostname"]...), 'k': cmp.Or(options.one("hostkeyalias"), original),
		'n': original, 'p': cmp.Or(options["port"]...), 'r': cmp.Or(options["user"]...),
	}
	var expanded strings.Builder
	for {
		before, after, found := strings.Cut(text, "%")
		if expanded.WriteString(before); !found {
			return expanded.String(), nil
		}
		if after == "" {
			return "", errors.New("it ends in %, which is written %%")
		}
		value, known := values[after[0]]
		if !known {
			return "", fmt.Errorf("%%%.1s is not one of the tokens %%%%, %%h, %%k, %%n, %%p and %%r", after)
		}
		if strings.ContainsAny(value, "'\"`$\\;&|<>(){}*?! \t\n") {
			return "", fmt.Errorf("the value of %%%.1s holds characters that a shell would read as code", after)
		}
		expanded.WriteString(value)
		text = after[1:]
	}
}
