package report

import (
	"encoding/xml"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

var keep = flag.String("keep", "", "a work directory in which to leave the sample reports")

func begin(t *testing.T, o Options) *Run {
	t.Helper()
	r, err := Begin(o)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func finish(t *testing.T, r *Run, result Result) string {
	t.Helper()
	path, err := r.End(result)
	if err != nil {
		t.Fatal(err)
	}
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func expect(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is missing from %.2000s", phrase, text)
		}
	}
}

// sample runs a restart of n instances in which web1 fails and web2 hangs.
func sample(t *testing.T, n int) (page, lines string) {
	o := Options{WorkDir: *keep, Assembly: fmt.Sprint("shop", n), Operation: "update"}
	if o.WorkDir == "" {
		o.WorkDir = t.TempDir()
	}
	for i := range n {
		at := time.Duration(i) * 20 * time.Second / time.Duration(n)
		for k, transition := range []string{"stop", "upgrade", "start"} {
			end := at + time.Duration(3+k*5%7+i%3)*time.Second
			o.Planned.Spans = append(o.Planned.Spans, Span{Instance: fmt.Sprint("web", i), Transition: transition, Host: "a", Start: at, End: end})
			at, o.Planned.Total = end, max(o.Planned.Total, end)
		}
	}
	o.Planned.Outages = []Outage{{"web0.http", 0, 17 * time.Second}}
	synctest.Test(t, func(t *testing.T) {
		r := begin(t, o)
		r.PortDown("web0.http")
		for i := range n {
			go func() {
				spans := o.Planned.Spans[3*i : 3*i+3]
				time.Sleep(spans[0].Start)
				for k, s := range spans {
					a := Action{Instance: s.Instance, Transition: s.Transition, Host: s.Host, Attempt: 1, Scripted: true}
					r.Started(a)
					time.Sleep((s.End - s.Start) * 11 / 10)
					if i == 1 && k == 1 {
						r.Finished(a, Outcome{Summary: "exit code 3", Log: []byte("\x1b[31mdisk full\x1b[0m <script>\n")})
					}
					if (i == 1 || i == 2) && k == 1 {
						return
					}
					r.Finished(a, Outcome{OK: true, Log: []byte(s.Transition + " ok\n")})
				}
				if i == 0 {
					r.PortUp("web0.http")
				}
			}()
		}
		time.Sleep(o.Planned.Total * 12 / 10)
		page = finish(t, r, Result{Message: "web1.upgrade failed", CriticalPath: []string{"web4.stop", "web4.upgrade", "web4.start"}})
		events, _, err := r.dir.Events(0)
		if err != nil {
			t.Fatal(err)
		}
		lines = (&Narrator{Assembly: "shop"}).TellAll(events)
	})
	return page, lines
}

func TestReportOfAFailedRun(t *testing.T) {
	for _, n := range []int{5, 1000} {
		page, lines := sample(t, n)
		expect(t, page, "failed: exit code 3", "disk full &lt;script&gt;", `class="unfinished"`, "<dt>Not started<dd>2<",
			"<td>web0.http<td>18.7s<td>17s", "Critical path", "upgrade ok")
		expect(t, lines, "started web0.stop on a", "FAILED web1.upgrade after 9.9s: exit code 3", "s left", fmt.Sprint(3*n-4, " actions finished, 1 failed"))
		if count := strings.Count(lines, "\n"); count > 300 {
			t.Errorf("%d lines for %d instances", count, n)
		}
	}
}

func TestNamesStayText(t *testing.T) {
	const name = "../<b>&\x1b]0;\n\xff"
	planned := Schedule{Total: time.Second, Spans: []Span{{name, name, name, 0, time.Second, false}}, Outages: []Outage{{name, 0, 1}}}
	svg := GanttSVG(planned)
	if err := xml.Unmarshal([]byte(svg), new(struct{})); err != nil {
		t.Error(err)
	}
	r := begin(t, Options{WorkDir: t.TempDir(), Assembly: name, Planned: planned})
	a := Action{Instance: name, Transition: name, Host: name, Scripted: true}
	if path := r.Finished(a, Outcome{Summary: name}); filepath.Dir(path) != r.dir.file("logs") {
		t.Errorf("the log is at %q", path)
	}
	if page := finish(t, r, Result{Message: name}); strings.Contains(page+svg, "<b>") || strings.Contains(svg, "%!") {
		t.Error("markup got through")
	}
	if line := (&Narrator{Assembly: name}).Tell(Event{Kind: KindStarted, Action: a}); strings.ContainsAny(line[:len(line)-1], "\x1b\n") {
		t.Errorf("got %q", line)
	}
}

func TestTimeLeftCountsAGateOnlyUntilTheStepBeforeItEnds(t *testing.T) {
	const s = time.Second
	f := newForecast(Schedule{Spans: []Span{{"a", "up", "", 0, 10 * s, false}, {"b", "inspect", "", 10 * s, 11 * s, true}, {"b", "up", "", 11 * s, 15 * s, false}}})
	before := f.left(time.Now())
	f.succeed(Action{Instance: "a", Transition: "up"})
	if after := f.left(time.Now()); before != 15*s || after != 4*s {
		t.Errorf("got %v, %v", before, after)
	}
}

func TestTimeLeftFollowsTheLongestChain(t *testing.T) {
	const s = time.Second
	f := newForecast(Schedule{Spans: []Span{{"db", "up", "", 0, 10 * s, false}, {"web", "up", "", 10 * s, 15 * s, false}, {"log", "up", "", 0, 2 * s, false}}})
	now, db := time.Now(), Action{Instance: "db", Transition: "up"}
	f.start(db, now)
	early, late := f.left(now.Add(4*s)), f.left(now.Add(60*s))
	if f.succeed(db); early != 11*s || late != 5*s || f.left(now) != 5*s {
		t.Errorf("got %v, %v, %v", early, late, f.left(now))
	}
}

func TestOnlyNewWaitsAreTold(t *testing.T) {
	r := begin(t, Options{WorkDir: t.TempDir(), Assembly: "shop"})
	r.Waiting([]Wait{{"a", "db"}, {"b", "db"}})
	r.Waiting([]Wait{{"a", "db"}, {"c", "db"}})
	finish(t, r, Result{})
	events, _, _ := r.dir.Events(0)
	expect(t, new(Narrator).TellAll(events), "waiting for db: a, b\n", "waiting for db: c\n")
}

func TestHistoryIsBoundedAndSparesLiveRuns(t *testing.T) {
	o := Options{WorkDir: t.TempDir(), Assembly: "shop"}
	live := begin(t, o)
	for range KeptRuns + 5 {
		finish(t, begin(t, o), Result{OK: true})
	}
	if dirs, err := History(o.WorkDir, "shop"); err != nil || len(dirs) != KeptRuns+1 || dirs[0] != live.dir {
		t.Errorf("got %v, %v", dirs, err)
	}
	finish(t, live, Result{})
}

func TestStuckTerminalDropsLines(t *testing.T) {
	reader, writer := io.Pipe()
	stuck := newTerminal(writer)
	for range 10_000 {
		stuck.show("x")
	}
	stuck.close()
	if shown, _ := io.ReadAll(reader); len(shown) == 0 || len(shown) == 10_000 {
		t.Errorf("%d lines were shown", len(shown))
	}
}
