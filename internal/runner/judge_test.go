package runner

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/host"
)

func TestAnOutputArrivesAsItWasSetOrFailsItsAction(t *testing.T) {
	for script, c := range map[string]struct{ value, problem string }{
		`printf 'o= a\t\\n"$x \n'`:                {value: " a\t\\n\"$x "},
		`printf 'o=a\r\n'`:                        {value: "a\r"},
		`printf 'o<<E\n\na\r\nE\r\n\nE\n'`:        {value: "\na\r\nE\r\n"},
		`printf 'o=e\314\201\342\200\250\001<\n'`: {value: "e\u0301\u2028\x01<"},
		`printf 'o=%0131000d' 0`:                  {value: strings.Repeat("0", 131000)},
		`printf 'o=caf\351'`:                      {problem: `"o" is not valid UTF-8`},
		`printf 'o=a\000b'`:                       {problem: `"o" holds a NUL byte`},
		`printf 'o=%0131070d' 0`:                  {problem: `"o" has 131070 bytes`},
	} {
		s := newStage(t)
		s.expect(s.apply(db(script, ""), oneDB), c.problem)
		s.expect(s.apply("", ""), "")
		if seen, _ := os.ReadFile("seen"); string(seen) != c.value {
			t.Errorf("%s: stop saw %.40q", script, seen)
		}
	}
}

func TestOutputsMustFitTheirUsers(t *testing.T) {
	user := web("echo url=x", "true", "true")
	group := oneDB + "," + instance("db2", "db", "") + "," +
		instance("web", "web", `"connections": {"db": ["db.up", "db2.up"]},`)
	const lines = `[ $CONCERTO_INSTANCE = db ] && printf 'o<<E\n1\n2\nE\n' || echo o=1`
	s := newStage(t)
	s.expect(s.apply(db(lines, "")+","+user, pair), "")
	s = newStage(t)
	s.expect(s.apply(db(lines, "")+","+user, group), "")
	s = newStage(t)
	s.expect(s.apply(db(`printf o=%070000d 0`, "")+","+user, group), "would give USE_DB_O of web 140001 bytes")
	s.expect(s.apply("", ""), "")

	var params []string
	for i := range 15 {
		params = append(params, fmt.Sprintf(`"p%d": {"applied_by": [], "default": %q}`, i, strings.Repeat("x", 115_000)))
	}
	heavy := `"params": {` + strings.Join(params, ",") + `},`
	s = newStage(t)
	s.expect(s.apply(db(`printf o=%0100000d 0`, heavy), oneDB), "the variables of db would take")
	s = newStage(t)
	user = strings.Replace(user, `"uses"`, heavy+`"uses"`, 1)
	s.expect(s.apply(db(`printf o=%0100000d 0`, "")+","+user, pair), "the variables of web would take")
}

func TestWhatAnEarlierReleaseStoredBlocksNoTeardown(t *testing.T) {
	for stored, want := range map[string]string{strings.Repeat("x", 200_000): strings.Repeat("x", 200_000), "a\x00b": "ab"} {
		s := newStage(t)
		s.expect(s.apply(db("echo o=1", ""), oneDB), "")
		s.record.Instances["db"].Outputs["o"] = stored
		s.expect(s.apply("", ""), "")
		if seen, _ := os.ReadFile("seen"); string(seen) != want {
			t.Errorf("stop saw %.40q", seen)
		}
	}
}

func TestASecretInAnOutputFailsItsAction(t *testing.T) {
	const refused, key = "holds one of the provider's secrets", "-----BEGIN KEY-----\nMIIEvQIBADAN\n-----END KEY-----\n"
	for _, c := range []struct{ given, other, script, problem string }{
		{"hunter2\n", "", `echo "o=app:$PARAM_PW"`, refused},
		{"two  words\r\nmore", "", `echo o=$PARAM_PW`, refused},
		{`tab\there`, "", `echo "o=$PARAM_PW"`, refused},
		{"543", "", `echo "o=1${PARAM_PW}2"`, refused},
		{key, "", `echo "o=$(echo "$PARAM_PW" | sed -n 2p)"`, refused},
		{"c2VjcmV0=x", "", `echo "$PARAM_PW"`, "it set an output that is not among"},
		{key, "", `echo o=-----BEGIN KEY-----`, ""},
		{"s3/cr3t@", "", `echo o=db://app:s3%2fcr3t%40@db`, refused},
		{"hunter2", "", `echo "o=Basic $(echo "app:$PARAM_PW" | base64)"`, refused},
		{"543", "", `echo "o=$(seq 500 | base64 -w0)"`, ""},
		{"hunter2", "543", `echo o=15432`, ""},
		{"hunter2", "long-enough\n", `echo o=long-enough`, refused},
	} {
		s := newStage(t)
		s.secrets = map[string]string{"given": c.given, "other": c.other}
		const param = `"params": {"pw": {"kind": "secret", "applied_by": ["start"], "default": "given"}},`
		s.expect(s.apply(db(c.script, param), oneDB), c.problem)
	}
}

const sensitive = `"sensitive_outputs": ["o"],`

func TestACopyOfASensitiveOutputMustBeSensitive(t *testing.T) {
	const refused = "must be listed in `sensitive_outputs`"
	user := web(`echo "url=app:$USE_DB_O@db"`, "true", "true")
	for value, problem := range map[string]string{"generated42": refused, "4711": refused, "1": ""} {
		s := newStage(t)
		s.expect(s.apply(db("echo o="+value, sensitive)+","+user, pair), problem)
		declared := strings.Replace(user, `"uses"`, `"sensitive_outputs": ["url"], "uses"`, 1)
		s.expect(s.apply(db("echo o="+value, sensitive)+","+declared, pair), "")
	}
}

func TestAnEncodedCopyOfASensitiveOutputMustBeSensitive(t *testing.T) {
	for _, value := range []string{"generated42", "4711"} {
		for _, script := range []string{`echo "url=$(echo "app:$USE_DB_O" | base64)"`, `echo "url=app%3A$USE_DB_O%40db"`} {
			s := newStage(t)
			s.expect(s.apply(db("echo o="+value, sensitive)+","+web(script, "true", "true"), pair), "must be listed in `sensitive_outputs`")
		}
	}
}

func TestSensitiveOutputsAreMaskedWhereverTheyWent(t *testing.T) {
	expectLog := func(s *stage, want string) {
		t.Helper()
		result := s.apply("", "")
		if s.expect(result, "exit code 1"); string(result.Failures[0].Log) != want {
			t.Errorf("got the log %q, want %q", result.Failures[0].Log, want)
		}
	}
	const first = "echo o=first-value"
	renewed := strings.Replace(pair, `"type": "db"`, `"triggers": {"again": "1"}, "type": "db"`, 1)

	t.Run("in a user that still holds an older value", func(t *testing.T) {
		s, user := newStage(t), web("echo url=x", "echo $USE_DB_O; false", "true")
		s.expect(s.apply(db(first, "")+","+user, pair), "")
		s.record.Instances["db"].Outputs["o"] = "second-value"
		s.expect(s.apply(db(first, sensitive)+","+user, pair), "exit code 1")
		expectLog(s, "***\n")
	})
	t.Run("outside the port, and after it has been replaced", func(t *testing.T) {
		s, user := newStage(t), web("echo $USE_DB_O >>conf; echo url=x", "true", "[ ! -e fail ] || { cat conf; false; }")
		s.expect(s.apply(db(first, "")+","+user, pair), "")
		s.expect(s.apply(db(first, sensitive)+","+user, renewed), "")
		s.must(os.WriteFile("fail", nil, 0o600))
		expectLog(s, "***\n***\n")
	})
	t.Run("in the user of a user that had copied it", func(t *testing.T) {
		s := newStage(t)
		edge := strings.Replace(web("echo url=x", "echo $USE_DB_URL; false", "true"), `"web"`, `"edge"`, 1)
		users := web("echo url=app:$USE_DB_O", "true", "true") + "," + edge
		three := pair + "," + instance("a", "edge", `"connections": {"db": "web.up"},`)
		s.expect(s.apply(db(first, "")+","+users, three), "")
		s.expect(s.apply(db(first, sensitive)+","+users, three), "")
		expectLog(s, "***\n")
	})
}

// instant is a machine on which every action succeeds at once, with a sensitive output of its own.
type instant struct{ Machine }

func (instant) Run(_ context.Context, a host.Action) (host.Result, error) {
	name := a.Env["CONCERTO_INSTANCE"]
	outputs := map[string]string{"o": name + "!"}
	if name == "web" {
		outputs = map[string]string{"url": "x"}
	}
	return host.Result{Outcome: host.Succeeded, Outputs: outputs}, nil
}

// BenchmarkGroupWithSecrets shows that judging stays linear in the number of members and of secrets.
func BenchmarkGroupWithSecrets(b *testing.B) {
	for _, n := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			var instances, members []string
			secrets := map[string]string{}
			for i := range n {
				name := fmt.Sprint("db", i)
				instances, members = append(instances, instance(name, "db", "")), append(members, `"`+name+`.up"`)
				secrets[name] = "password-of-" + name
			}
			connections := `"connections": {"db": [` + strings.Join(members, ",") + `]},`
			instances = append(instances, instance("web", "web", connections))
			for b.Loop() {
				s := newStage(b)
				s.secrets, s.machine = secrets, instant{}
				s.expect(s.apply(db("x", sensitive)+","+web("x", "x", "x"), strings.Join(instances, ",")), "")
			}
		})
	}
}
