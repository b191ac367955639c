package host

import (
	"bytes"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"
)

const (
	maxLogBytes = 1 << 20
	// A shell reports a signal as an exit code above this.
	signalBase = 128
)

// report is what the host knows of a run.
type report struct {
	claimed bool
	work    string
	// boot is the host's boot id when the run started. ending is empty without a receipt.
	boot, ending string
	exitCode     int
	// rescue says how the rescues went, if they have run.
	rescue  string
	outputs string
	notes   string
	log     []byte
	// logCut is set if the log's start is missing, and logOpen if more may come.
	logCut, logOpen bool
}

// awaitReport waits for the event that ends a run. It asks again only if the event has not brought the whole report.
func (r *run) awaitReport(ctx context.Context, l *link, ended <-chan event) (found report, err error) {
	a := r.action
	select {
	case e := <-ended:
		switch {
		case e.status == statusPassed && r.isCheck:
			return report{claimed: true, work: r.works[len(r.works)-1], boot: l.boot, ending: "exited"}, nil
		case e.mingled:
			found, err = l.fetch(ctx, a)
		default:
			found, err = parseReport(e.reply, l.nonce, a.ID)
		}
	case <-l.life.Done():
		return report{}, errLostWaiting
	case <-ctx.Done():
		return report{}, ctx.Err()
	}
	// The last output may still be on its way through the pipe.
	for delay := time.Millisecond; err == nil && delay < 2*time.Second; delay *= 2 {
		if found.ending == "" || found.boot != l.boot || !found.logOpen {
			break
		}
		_ = pause(ctx, delay)
		found, err = l.fetch(ctx, a)
	}
	return found, err
}

func (l *link) fetch(ctx context.Context, a Action) (report, error) {
	answer, err := l.call(ctx, words("c_fetch", l.space(a.Space), a.ID))
	if err != nil {
		return report{}, err
	}
	return parseReport(answer, l.nonce, a.ID)
}

// parseReport reads what c_fetch has printed.
func parseReport(answer reply, nonce, id string) (report, error) {
	if answer.status == statusNo {
		return report{}, nil
	}
	head, rest, whole := bytes.Cut(answer.output, []byte(nonce))
	fields := strings.SplitN(string(head), "\n", 4)
	if !whole || len(fields) < 4 {
		return report{}, fmt.Errorf("the receipt of run %s cannot be read", id)
	}
	found := report{claimed: true, work: fields[0], boot: fields[1]}
	found.outputs, found.notes, _ = strings.Cut(fields[3], notesMark+"\n")
	ending, digits, _ := strings.Cut(fields[2], " ")
	if code, rescue, _ := strings.Cut(digits, " "); rescue == undone || rescue == stuck {
		digits, found.rescue = code, rescue
	}
	if code, err := strconv.Atoi(digits); err == nil {
		// For a signal, ksh93 adds 256 and yash 384.
		if code > 255 {
			code = signalBase + code%signalBase
		}
		found.ending, found.exitCode = ending, code
	}
	state, log, _ := bytes.Cut(rest, []byte("\n"))
	log, _, closed := bytes.Cut(log, []byte(endOfLog(found.work)))
	found.log = log[max(0, len(log)-maxLogBytes):]
	found.logCut = string(state) == "cut" || len(log) > maxLogBytes
	found.logOpen = !closed && string(state) != "gone"
	return found, nil
}

// endOfLog follows the last of a script's output. work.sh writes the same.
func endOfLog(work string) string { return "<end of " + work + ">" }
