package host

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"strconv"
	"strings"
)

// event is what a background job of the shell has sent between its two marks. One that is only a status has just the last.
type event struct {
	reply
	// mingled is set if another job was sending meanwhile. The reply is then of no use.
	mingled bool
}

// expect names a new event, and returns the channel that it arrives on.
func (l *link) expect() (string, <-chan event) {
	name, happened := randomName(), make(chan event, 1)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.events[name] = happened
	return name, happened
}

// aside runs a command that may take long, and reports whether it succeeded.
func (l *link) aside(ctx context.Context, command string) (bool, error) {
	name, ended := l.expect()
	if err := l.do(ctx, "c_aside "+name+" "+command); err != nil {
		return false, err
	}
	select {
	case e := <-ended:
		return e.status == 0, nil
	case <-l.life.Done():
		return false, l.lost()
	case <-ctx.Done():
		return false, ctx.Err()
	}
}

// readEvents relies on each mark being one short write, which a pipe never splits.
func (l *link) readEvents() {
	budget := &io.LimitedReader{R: l.shell.Stderr, N: maxReplyBytes}
	lines, arriving := bufio.NewReader(budget), map[string]*event{}
	for {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			if budget.N == 0 {
				l.fail(errors.New("the shell prints without end"))
			}
			return
		}
		text, mark, marked := bytes.Cut(line, []byte(l.nonce+" "))
		for _, e := range arriving {
			if e.mingled = e.mingled || len(arriving) > 1; !e.mingled {
				e.output = append(e.output, text...)
			}
		}
		if len(arriving) == 0 {
			l.overhear(string(text))
		}
		if marked || len(arriving) == 0 {
			budget.N = maxReplyBytes
		}
		switch name, word, _ := strings.Cut(string(bytes.TrimSpace(mark)), " "); {
		case name == "bye":
			l.fail(errors.New("the shell ended"))
		case word == "begins":
			arriving[name] = &event{}
		case marked:
			ended := cmp.Or(arriving[name], &event{})
			ended.status, _ = strconv.Atoi(word)
			l.deliver(name, *ended)
			delete(arriving, name)
		}
	}
}

func (l *link) deliver(name string, e event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if happened := l.events[name]; happened != nil {
		happened <- e
		delete(l.events, name)
	}
}
