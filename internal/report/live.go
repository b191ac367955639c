package report

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"time"
)

// A host is asked for the output of a running action only while somebody follows it. The follower keeps a file fresh
// to say so, and reads the output from another.

const followerPatience = 5 * time.Second

type liveLog struct {
	fetch func() []byte
	// busy is set while a fetch is under way, and saved once there is a file.
	busy, saved bool
}

func followFile(instance string) string {
	if instance == "" {
		return "follow"
	}
	return "follow-" + fileName(instance)
}

func liveFile(a Action) string { return "logs/running-" + fileName(a.Label()) + ".log" }

// Offer says how to get the masked output that a started action has so far.
func (r *Run) Offer(a Action, fetch func() []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.live[a] = &liveLog{fetch: fetch}
}

// endLive is called with mu held.
func (r *Run) endLive(a Action) {
	if log := r.live[a]; log != nil && log.saved {
		r.warn("a running action's log could not be removed", os.Remove(r.dir.file(liveFile(a))))
	}
	delete(r.live, a)
}

func (r *Run) followed(instance string) bool {
	info, err := os.Stat(r.dir.file(followFile(instance)))
	return err == nil && time.Since(info.ModTime()) < followerPatience
}

func (r *Run) fetchFollowed() {
	r.mu.Lock()
	defer r.mu.Unlock()
	all := r.followed("")
	for a, log := range r.live {
		if log.busy || !all && !r.followed(a.Instance) {
			continue
		}
		log.busy = true
		go func() {
			text := log.fetch()
			r.mu.Lock()
			defer r.mu.Unlock()
			// Half a line could be half a secret.
			if log.busy, text = false, text[:bytes.LastIndexByte(text, '\n')+1]; len(text) > 0 && r.live[a] == log {
				log.saved = os.Rename(r.save(liveFile(a)+".new", text), r.dir.file(liveFile(a))) == nil || log.saved
			}
		}()
	}
}

// Follow asks the run for the output of an instance's running actions, or with "" of all. It has to be repeated.
func (d Dir) Follow(instance string) error {
	return os.WriteFile(d.file(followFile(instance)), []byte{'\n'}, 0o600)
}

// ReadLive returns the whole lines that a followed action has printed so far.
func (d Dir) ReadLive(a Action) ([]byte, error) {
	log, err := os.ReadFile(d.file(liveFile(a)))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return log, err
}
