package report

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"runtime"
	"time"
)

const (
	// tick is how often a run looks for a request to cancel.
	tick           = time.Second
	ticksPerStatus = 3
	// terminalGrace is how long the end of a run waits for a terminal that does not take its lines.
	terminalGrace = 300 * time.Millisecond
)

// ProgressVariable names the file that the command `exec` wants the progress lines in.
const ProgressVariable = "CONCERTO_PROGRESS_FILE"

// publish passes events to the file, the logger and the terminal until the run ends.
func (r *Run) publish(file *os.File) {
	defer close(r.published)
	defer file.Close()
	show := func(string) {}
	if r.options.Terminal || r.options.ProgressFile != "" {
		if device, err := r.openTerminal(); err == nil {
			t := newTerminal(device)
			defer t.close()
			show = t.show
		}
	}
	narrator := Narrator{Assembly: r.options.Assembly}
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for ticks, cancelled, ended := 0, false, false; !ended; {
		select {
		case <-r.wake:
		case <-ticker.C:
			cancelled = cancelled || r.takeCancel()
			r.fetchFollowed()
			if ticks++; ticks%ticksPerStatus == 0 {
				r.mu.Lock()
				r.emit(Event{Kind: KindStatus, Left: r.forecast.left(time.Now())})
				r.mu.Unlock()
			}
		}
		r.mu.Lock()
		events := r.queue
		r.queue, ended = nil, r.ended
		r.mu.Unlock()
		r.store(file, events)
		show(narrator.TellAll(events))
	}
}

func (r *Run) takeCancel() bool {
	if _, err := os.Stat(r.dir.file(cancelFile)); err != nil {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.options.OnCancel != nil && !r.ended {
		r.emit(Event{Kind: KindCancel})
		go r.options.OnCancel()
	}
	return true
}

func (r *Run) store(file io.Writer, events []Event) {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	for _, e := range events {
		r.warn("an event could not be encoded", encoder.Encode(e))
		if r.options.Logger.IsInfo() {
			r.log(e)
		}
	}
	_, err := buffer.WriteTo(file)
	r.warn("events could not be written", err)
}

func (r *Run) log(e Event) {
	logger := r.options.Logger.With("assembly", r.options.Assembly)
	switch e.Kind {
	case KindStarted:
		logger.Info(string(e.Kind), "action", e.Label(), "host", e.Host)
	case KindFinished:
		logger.Info(string(e.Kind), "action", e.Label(), "host", e.Host,
			"ok", e.OK, "took", Brief(e.Took), "text", e.Text)
	case KindBegin, KindStatus:
		logger.Info(string(e.Kind), "left", Brief(e.Left))
	case KindEnd:
		logger.Info(string(e.Kind), "ok", e.OK, "took", Brief(e.Took))
	default:
		logger.Info(string(e.Kind), "text", e.Text)
	}
}

// openTerminal bypasses stdout, which Terraform does not show.
func (r *Run) openTerminal() (*os.File, error) {
	if r.options.ProgressFile != "" {
		return os.OpenFile(r.options.ProgressFile, os.O_WRONLY|os.O_APPEND, 0)
	}
	if runtime.GOOS == "windows" {
		return os.OpenFile("CONOUT$", os.O_WRONLY, 0)
	}
	return os.OpenFile("/dev/tty", os.O_WRONLY, 0)
}

// terminal drops lines when its device falls far behind; the events file has them all.
type terminal struct {
	lines   chan string
	drained chan struct{}
}

func newTerminal(device io.WriteCloser) terminal {
	t := terminal{make(chan string, 256), make(chan struct{})}
	go func() {
		defer close(t.drained)
		defer device.Close()
		for text := range t.lines {
			_, _ = io.WriteString(device, text) // A terminal that went away must not fail an apply.
		}
	}()
	return t
}

func (t terminal) show(text string) {
	if text == "" {
		return
	}
	select {
	case t.lines <- text:
	default:
	}
}

func (t terminal) close() {
	close(t.lines)
	select {
	case <-t.drained:
	case <-time.After(terminalGrace):
	}
}
