package operate

import (
	"slices"
	"strings"
	"testing"

	"github.com/mattn/go-shellwords"
)

func TestArgumentsThatCannotWorkAreRefusedWithoutTheirValue(t *testing.T) {
	for line, want := range map[string]string{
		"-out=hunter2": "saves its plans itself", "--out hunter2": "saves its plans itself", "-state-out=hunter2": "read the state",
		"-var a=1 password=hunter2": `"password" cannot be`, "-lock=false -var": `"-var" needs a value`, "--": "only flags",
	} {
		if _, err := ReadArguments(strings.Fields(line)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v, want %q", line, err, want)
		}
	}
	t.Setenv(planVariable, "-var 'open")
	if _, err := ReadArguments(nil); err == nil || !strings.Contains(err.Error(), planVariable) {
		t.Errorf("an open quote gives %v", err)
	}
}

func TestInheritedArgumentsStayInTheEnvironment(t *testing.T) {
	t.Setenv("TF_CLI_ARGS_apply", "-compact-warnings")
	t.Setenv(planVariable, `-target=x -var "key=it's \"a\" $b;"`)
	t.Setenv(allCommandsVariable, "-input=false -var-file=f")
	all, err := ReadArguments([]string{"-var", "-out=a b"})
	if err != nil {
		t.Fatal(err)
	}
	words, env := all.pick("apply", forVariables)
	inherited, err := shellwords.Parse(strings.TrimPrefix(env[0], "TF_CLI_ARGS_apply="))
	if err != nil || !slices.Equal(words, []string{"-var=-out=a b"}) || !slices.Equal(inherited, []string{`-var=key=it's "a" $b;`, "-var-file=f", "-compact-warnings"}) {
		t.Errorf("%q and %q: %v", words, inherited, err)
	}
	if _, env = all.pick("show", 0); !slices.Equal(env, []string{"TF_CLI_ARGS_show=", "TF_CLI_ARGS="}) {
		t.Errorf("show, which takes none of them, gets %q", env)
	}
}

func TestOnlyANewerCLIAppliesWithVariables(t *testing.T) {
	for line, want := range map[string]bool{
		`"terraform":"1.9.8"`: false, `"terraform":"1.10.0-rc1"`: true, `"terraform":"2.0.0"`: true, `"tofu":"1.10.6"`: false, `"tofu":"1.11.0"`: true, `"ui":"1"`: true,
	} {
		if got := readMessages(strings.NewReader(`{"type":"version",` + line + "}")).appliesWithVariables(); got != want {
			t.Errorf("%s: %t", line, got)
		}
	}
}
