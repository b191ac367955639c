package secret_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"net/url"
	"os"
	"os/exec"
	"regexp"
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

func TestAPercentEncodedSecretIsMasked(t *testing.T) {
	lower := func(text string) string { return regexp.MustCompile(`%..`).ReplaceAllStringFunc(text, strings.ToLower) }
	for _, value := range []string{"s3cr3t/pa55@word", "a+b c/é", "100%41/%", "x/y", "one/line\nanother/one"} {
		for _, encoded := range []string{
			url.QueryEscape(value), url.PathEscape(value), lower(url.QueryEscape(value)), url.QueryEscape(url.QueryEscape(value)),
			strings.NewReplacer("/", "%2F").Replace(value), "%" + strings.ReplaceAll(fmt.Sprintf("% x", value), " ", "%"),
		} {
			if got := secret.Mask("db://app:"+encoded+"@db%20", secret.Cut{}, secret.New(value)); got != "db://app:***@db%20" {
				t.Errorf("%q shows as %q", encoded, got)
			}
		}
	}
}

func TestASecretInJSONMarkupOrHexadecimalIsMasked(t *testing.T) {
	const value = `p&s<é>"/😀w`
	inJSON, _ := json.Marshal(value)
	for _, encoded := range []string{
		string(inJSON[1 : len(inJSON)-1]), `p&s<\u00E9>\"\/\ud83d\ude00w`, html.EscapeString(value), "p&#x26;s&lt;&eacute;&gt;&quot;/&#128512;w",
		url.QueryEscape(html.EscapeString(value)), fmt.Sprintf("%x", value), fmt.Sprintf("%X", value), fmt.Sprintf("% x", value),
	} {
		if got := secret.Mask(`&amp; \u0041 %4 is `+encoded+` &; \`, secret.Cut{}, secret.New(value)); got != `&amp; \u0041 %4 is *** &; \` {
			t.Errorf("%q shows as %q", encoded, got)
		}
	}
}

func TestASecretInBase64IsMaskedAtEveryOffset(t *testing.T) {
	wrap := func(lineBreak string) func(string) string {
		return func(text string) string { return regexp.MustCompile(`.{7}`).ReplaceAllString(text, "${0}"+lineBreak) }
	}
	again := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(`{"auth":"` + text + `"}`)) }
	for _, value := range []string{"4711", "??>>~~?>~é", "two  words", "first line\nsecond line"} {
		set := secret.New(value)
		for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding} {
			for _, before := range []string{"", "a:", "me:", "app:"} {
				for _, after := range []string{"", "\n", "@db"} {
					encoded := encoding.EncodeToString([]byte(before + value + after))
					// The digits that hold a bit of the secret.
					from, to := len(before)*8/6, ((len(before)+len(value))*8+5)/6
					want := "Basic " + encoded[:from] + "***" + encoded[to:] + " sent"
					if got := secret.Mask("Basic "+encoded+" sent", secret.Cut{}, set); got != want {
						t.Errorf("got %q, want %q", got, want)
					}
					for _, more := range []func(string) string{wrap("\n"), wrap("\r\n  > "), wrap(`\n`), url.QueryEscape, again} {
						if text := more(encoded); !set.In(text) {
							t.Errorf("%q is not found in %q", value, text)
						}
					}
				}
			}
		}
	}
}

func TestShortSecretsDoNotTurnUpInDecodedText(t *testing.T) {
	text := strings.Repeat("The quick brown fox jumps over the lazy dog, 0123456789 times\n", 10)
	if got := secret.Mask(text, secret.Cut{Start: true, End: true}, secret.New("#", "N\x17", "!password!")); got != text {
		t.Errorf("got %q", got)
	}
}

func BenchmarkMaskAFullLog(b *testing.B) {
	set, log := secret.New("correct horse battery"), strings.Repeat("Unpacking libexample (1.2.3-4) over 17% of /usr/lib%2F\n", 19_000)
	for b.Loop() {
		secret.Mask(log, secret.Cut{}, set)
	}
}
