package report

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/hashicorp/go-hclog"
)

// Options describes a run.
type Options struct {
	WorkDir, Assembly string
	// Operation is "create", "update" or "destroy".
	Operation string
	Planned   Schedule
	// Terminal turns on live lines, if the process has a terminal.
	Terminal bool
	// ProgressFile, if set, gets them instead.
	ProgressFile string
	Logger       hclog.Logger
	// OnCancel is called once, when the cancel command asks.
	OnCancel func()
}

// attempt is an action that has started. Times count from the start of the run.
type attempt struct {
	Action
	start, end   time.Duration
	finished, ok bool
	summary, log string
	// dropped is set when it is one of so many that neither its log nor its line in the report is kept.
	dropped bool
}

// Run records one apply. Its methods are safe for concurrent use, and never wait for the terminal.
type Run struct {
	options Options
	dir     Dir
	began   time.Time
	lock    *flock.Flock
	// wake tells publish that there are events; published is closed when it has written the last.
	wake, published chan struct{}

	mu         sync.Mutex
	queue      []Event
	ended      bool
	attempts   []attempt
	open       map[Action]int
	retries    map[Action]*series
	outages    []Outage
	down       map[string]time.Duration
	waits      map[Wait]bool
	forecast   forecast
	milestones []milestone
	// live holds the actions whose output can be fetched while they run.
	live map[Action]*liveLog
}

// Begin makes the run's private directory, and removes the oldest ones. End must follow.
func Begin(o Options) (*Run, error) {
	if o.Logger == nil {
		o.Logger = hclog.NewNullLogger()
	}
	r := &Run{
		options: o, began: time.Now(), wake: make(chan struct{}, 1), published: make(chan struct{}),
		open: map[Action]int{}, retries: map[Action]*series{}, live: map[Action]*liveLog{},
		down: map[string]time.Duration{}, forecast: newForecast(o.Planned),
	}
	events, err := r.claimDir()
	if err != nil {
		return nil, fmt.Errorf("making a directory for this run in %s: %w", o.WorkDir, err)
	}
	r.warn("old runs could not be removed", prune(o.WorkDir, o.Assembly))
	r.emit(Event{Kind: KindBegin, Text: o.Operation + " started", Left: o.Planned.Total})
	go r.publish(events)
	return r, nil
}

func (r *Run) claimDir() (events *os.File, err error) {
	if r.dir, err = newDir(r.options.WorkDir, r.options.Assembly, r.began); err != nil {
		return nil, err
	}
	r.lock = flock.New(r.dir.file(lockFile))
	if err := r.lock.Lock(); err != nil {
		return nil, err
	}
	if events, err = os.OpenFile(r.dir.file(eventsFile), os.O_WRONLY|os.O_CREATE, 0o600); err != nil {
		return nil, errors.Join(err, r.lock.Close())
	}
	return events, nil
}

// warn logs a failure to report, which must not fail an apply.
func (r *Run) warn(what string, err error) {
	if err != nil {
		r.options.Logger.Warn(what, "error", err)
	}
}

// emit queues an event. The caller holds mu.
func (r *Run) emit(e Event) {
	if r.ended {
		return
	}
	e.Time = time.Now()
	r.queue, r.ended = append(r.queue, e), e.Kind == KindEnd
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// Started records that an action began.
func (r *Run) Started(a Action) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.start(a)
}

func (r *Run) start(a Action) {
	r.open[a] = len(r.attempts)
	r.attempts = append(r.attempts, attempt{Action: a, start: time.Since(r.began)})
	r.forecast.start(a, time.Now())
	if !quiet(a) {
		r.emit(Event{Kind: KindStarted, Action: a})
	}
}

// Finished records how an action ended, and returns the path of its log file.
// The path is empty after a silent success, or if the file could not be written.
func (r *Run) Finished(a Action, o Outcome) (logPath string) {
	r.mu.Lock()
	if _, started := r.open[a]; !started {
		r.start(a)
	}
	index, end := r.open[a], time.Since(r.began)
	delete(r.open, a)
	r.endLive(a)
	r.mu.Unlock()

	var log string
	if !o.OK || len(o.Log) > 0 {
		log = fmt.Sprintf("logs/%05d-%s.log", index+1, fileName(a.name()))
		logPath = r.save(log, o.Log)
	}
	if logPath == "" {
		log = ""
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	t := &r.attempts[index]
	t.start = min(t.start+o.Waited, end)
	t.end, t.finished, t.ok, t.summary, t.log = end, true, o.OK, o.Summary, log
	if o.OK {
		r.forecast.succeed(a)
	}
	event := Event{Kind: KindFinished, Action: a, OK: o.OK, Text: o.Summary, Took: end - t.start, Log: log}
	r.thin(index, event, o.Again)
	return logPath
}

func (r *Run) save(name string, content []byte) string {
	if err := os.WriteFile(r.dir.file(name), content, 0o600); err != nil {
		r.warn("a file of the run could not be written", err)
		return ""
	}
	return r.dir.file(name)
}

// PortDown records that a provide port went down.
func (r *Run) PortDown(port string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, down := r.down[port]; !down {
		r.down[port] = time.Since(r.began)
		r.emit(Event{Kind: KindPortDown, Text: port})
	}
}

// PortUp ends the outage of a provide port, if it has one.
func (r *Run) PortUp(port string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if since, down := r.down[port]; down {
		r.outages = append(r.outages, Outage{port, since, time.Since(r.began)})
		delete(r.down, port)
		r.emit(Event{Kind: KindPortUp, Text: port})
	}
}

// Downtime says how long each port that has come back was down.
func (r *Run) Downtime() map[string]time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	down := map[string]time.Duration{}
	for _, o := range r.outages {
		down[o.Port] += o.End - o.Start
	}
	return down
}

// Waiting takes all current waits, and tells of those that are new.
func (r *Run) Waiting(waits []Wait) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var news []Wait
	current := make(map[Wait]bool, len(waits))
	for _, w := range waits {
		if !r.waits[w] && !current[w] {
			news = append(news, w)
		}
		current[w] = true
	}
	r.waits = current
	for _, line := range describeWaits(news) {
		r.emit(Event{Kind: KindWaiting, Text: line})
	}
}

// Note tells of anything else that takes time.
func (r *Run) Note(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.emit(Event{Kind: KindNote, Text: text})
}

// Milestone tells how a roll is going. The report lists these too.
func (r *Run) Milestone(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.milestones = append(r.milestones, milestone{time.Since(r.began), Plain(text)})
	r.emit(Event{Kind: KindMilestone, Text: text})
}

// SaveProgram stores the whole program, and returns its path, or "" if it could not.
func (r *Run) SaveProgram(text string) (path string) { return r.save("program.txt", []byte(text)) }

// End writes the HTML report and closes the run. Later events are dropped.
func (r *Run) End(result Result) (reportPath string, err error) {
	r.mu.Lock()
	for _, s := range r.retries {
		r.tell(s)
	}
	p := r.page(result)
	r.mu.Unlock()
	err = p.write(r.dir)

	r.mu.Lock()
	r.emit(Event{Kind: KindEnd, OK: result.OK, Text: result.Message, Took: p.Took})
	r.mu.Unlock()
	<-r.published
	r.warn("the run's lock could not be released", r.lock.Close())
	if err != nil {
		return "", fmt.Errorf("writing the report: %w", err)
	}
	return r.dir.ReportPath(), nil
}
