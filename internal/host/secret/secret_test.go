package secret_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/host/secret"
)

func TestWhatRealShellsMakeOfASecretIsMasked(t *testing.T) {
	// The letter Q occurs in no other output.
	secrets := []string{
		"QaQbQcQd\n", "  Qa  Qb\tQc  Qd ", "QaQb\r\nQcQd\r\n", "QaQbQcQd\nQeQfQgQh\n", `QaQb\tQc\\Qd\101Qe`,
		`QaQb\nQcQd`, `QaQbQ\cQd`, `QaQb\bQc\eQd`, `Qa'Qb"Qc$Qd!`, "Qa\x01Qb'éQc\x1bQd", "QaQbéQcQd", "Qa%%Qb%sQc%dQd",
		"QaQbQ%yQd", "Q'Q", `Q\Q`, "Qa  Qb",
	}
	const script = `
		echo "$S"; echo $S; echo "<$(printf %s "$S")>"; printf '%s\n' $S; printf %s $S; echo; printf "$S" 2>&-; echo
		printf '%b\n' "$S"
		printf '%s\n' "$S" | while read line; do printf '> %s\n' "$line"; done
		printf '%s\n' "$S" | while read -r line; do echo "> $line"; done
		export -p | grep -A3 ' S=' | grep Q
		set -x; : "$S"; : $S; copy=$S; : "--password=$S"`
	for _, shell := range [][]string{{"dash"}, {"bash"}, {"busybox", "sh"}} {
		for _, locale := range []string{"C", "C.UTF-8"} {
			for _, value := range secrets {
				command := exec.Command(shell[0], append(shell[1:], "-c", script)...)
				command.Env = []string{"S=" + value, "LC_ALL=" + locale, "PATH=" + os.Getenv("PATH")}
				command.Dir = "/"
				log, err := command.CombinedOutput()
				if err != nil {
					t.Fatalf("%s: %v: %s", shell, err, log)
				}
				for line := range strings.Lines(secret.Mask(string(log), secret.Cut{}, secret.New(value))) {
					if strings.Count(line, "Q") > 1 || strings.Contains(line, "Q") && len(value) > 4 {
						t.Errorf("%s in %s shows %q of %q", shell, locale, line, value)
					}
				}
			}
		}
	}
}

func TestOtherTextStaysReadable(t *testing.T) {
	set := secret.New("543", "{\n  \"key\": 1\n}\n", `a\cb-long-one`, " \n", "abcabc")
	got := secret.Mask("5 43 15432 { a } \"key\": 1 abcabcabc.", secret.Cut{}, set)
	if want := "5 43 1***2 { a } *** ***."; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheRestOfASecretAtACutIsMasked(t *testing.T) {
	got := secret.Mask("e battery, then correct\nho", secret.Cut{Start: true, End: true}, secret.New("correct horse battery"))
	if want := "***, then ***"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAFinishedLineAtACutIsMaskedOnlyWhereASecretCanBreak(t *testing.T) {
	set := secret.New("2bQx7Lm0pVz", "so be it, then")
	for text, want := range map[string]string{
		"waiting for 5432\n": "waiting for 5432\n",
		"waiting for 5432":   "waiting for 543***",
		"key 2bQx7Lm\n":      "key ***\n",
		"said so\nbe\n":      "said ***\n",
	} {
		if got := secret.Mask(text, secret.Cut{End: true}, set); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestManySecretsWithOneBeginning(t *testing.T) {
	var secrets []string
	for i := range 10_000 {
		secrets = append(secrets, fmt.Sprintf("password-%d!", i))
	}
	got := secret.Mask(strings.Join(secrets, ",")+",password-x!", secret.Cut{}, secret.New(secrets...))
	if got != strings.Repeat("***,", len(secrets))+"password-x!" {
		t.Errorf("got %.200q", got)
	}
}
