package concerto_test

import (
	"errors"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/concerto"
)

const everyStatement = `thread
  add(db~new, Db, eu.a)
  con(db~new, in, store, out)
  con(db~new, peers)
  undo(db~new, stop)
  pushB(db~new, change-config)
thread
  add(web.1, Web)
  wait(db)
  dcon(db, in, store, out)
  del(db)
  waitall()
tie(web.1, db, 1, db~new, sql, 2)
tie(web.1, db, 2..3, db~new, sql, 3)
loose(web.1, db, 0.., db, sql, 0)
order(up(db, sql, 1), enter(web.1, db, 2))
order(released(db, "tcp:{port} #\"é\"", 0), acquire(db~new, "tcp:{port}", 1))
order(done(db, stop, 1), leave(store, out, 0))
order(cleared(db, 1), begin(web.1, 2))
order(gone(db), arrive(db~new))
estimate(db~new, start, 1m30.5s)
estimate(db~new, stop, 1.5µs)
`

const faultStatements = `undo(db, stop)
check(db)
order(due(db, sql, 0), begin(web, 1))
order(ready(os, reboot, 1), cleanup(db))
order(ended(db, 2), start(os, reboot, 1))
order(undone(db), acquire(standby, "assembly:{cluster}.primary", 1))
order(healthy(db), enter(web, db, 1))
`

func TestParseReadsChecksAndTheirPoints(t *testing.T) {
	if p, err := concerto.Parse(faultStatements); err != nil || p.String() != faultStatements {
		t.Fatalf("%v\n%s", err, p)
	}
}

func TestParseReadsWhatStringWrites(t *testing.T) {
	p, err := concerto.Parse(everyStatement)
	if err != nil || p.String() != everyStatement {
		t.Fatalf("%v\n%s", err, p)
	}
	lines := [4]int{p.Threads[1][0].Line, p.Ties[0].Line, p.Orders[0].Line, p.Estimates[0].Line}
	if lines != [4]int{8, 13, 16, 21} {
		t.Errorf("lines %v", lines)
	}
}

var asPeopleWrite = []string{
	"\ufeffadd(db, Db)\r\ncon(web, db, db, sql)\r\npushB(db, stop)\r\nwaitall()\r\nestimate(db, stop, 90)",
	"add(db, Db)\rcon(web, db, db, sql)\rpushB(db, stop)\rwaitall()\restimate(db, stop, 90s)\r",
	"# plan\n\n\tadd (db : Db) # new\n con( web.db , db.sql ); // " +
		"both\n\nPUSHB(db,stop,);wait_all\nestimate(db,\u00a0stop, \"1.5m\")\n",
	"thread:\n  add(\"db\", 'Db', local)\n  con(“web”, ‘db’, db, sql)\n  push_b(db, stop)\n  " +
		"waitall\nthread\nestimate(db, stop, 90.0)",
}

func TestParseTakesProgramsAsPeopleWriteThem(t *testing.T) {
	const want = "add(db, Db)\ncon(web, db, db, sql)\npushB(db, stop)\nwaitall()\nestimate(db, stop, 1m30s)\n"
	for _, text := range asPeopleWrite {
		if p, err := concerto.Parse(text); err != nil || p.String() != want {
			t.Errorf("%q: %v\n%s", text, err, p)
		}
	}
}

func TestParseReportsEveryMistakeWithItsLine(t *testing.T) {
	mistakes := [][2]string{
		{"push(db, stop)", `line 1: there is no instruction "push"`},
		{"pushB(db)", "line 2: write pushB(instance, behavior)"},
		{"add(db)", "line 3: write add(instance, type) or add(instance, type, host)"},
		{"wait(db", `line 4: expected "," or ")" before the end of the line`},
		{"pushB(db stop)", `line 5: expected "," or ")", found "s"`},
		{"pushB(db,, stop)", `line 6: expected a name, found ","`},
		{`del("db)`, "line 7: a quote is not closed"},
		{`del("d b")`, `line 8: "d b" is not a valid name: use letters, digits, "_", "-" and "."`},
		{"del(db(1))", `line 9: unexpected parentheses after "db"`},
		{"tie(a, b, 3..2, c, d, 1)", "line 10: the epochs 3..2 run backwards"},
		{"tie(a, b, 1, c, d, -1)", `line 11: expected a whole number from 0, found "-1"`},
		{"order(gone(a), arive(b))", `line 12: there is no signal or gate "arive"`},
		{"order(up(a, 1), arrive(b))", "line 13: write up(instance, provide_port, epoch)"},
		{"estimate(a, b, NaN)", "line 14: expected a duration such as 90s or 1h30m, or a number of seconds, " +
			`from zero to a year; found "NaN"`},
		{"wait(a) wait(b)", `line 15: expected one instruction a line, found "w"`},
		{"check(db, running)", "line 16: write check(instance)"},
		{"order(due(a, 0), cleanup(b))", "line 17: write due(instance, provide_port, epoch)"},
		{"order(healthy(a), start(b, 1))", "line 18: write start(instance, transition, position)"},
	}
	var lines, want []string
	for _, m := range mistakes {
		lines, want = append(lines, m[0]), append(want, m[1])
	}
	p, err := concerto.Parse(strings.Join(lines, "\n"))
	if err == nil || err.Error() != strings.Join(want, "\n") || p.String() != "wait(a)\n" {
		t.Errorf("%v\n%s", err, p)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(everyStatement)
	f.Add(faultStatements)
	for _, text := range asPeopleWrite {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := concerto.Parse(text)
		if mistake, ok := errors.AsType[*concerto.ProgramError](err); err != nil && (!ok || mistake.Line < 1) {
			t.Fatalf("a mistake without a line: %v", err)
		}
		written := p.String()
		if again, err := concerto.Parse(written); err != nil || again.String() != written {
			t.Fatalf("%q does not read back: %v\n%s", written, err, again)
		}
	})
}
