package host

import (
	"context"
	"fmt"
	"strings"
)

// fullDisk looks for the cause of a failure that has happened. It returns "" unless the host has no room for our files.
func (l *link) fullDisk(ctx context.Context) string {
	answer, _ := l.call(ctx, "c_room")
	switch said := strings.ToLower(answer.text()); {
	case strings.Contains(said, "no space left"):
		return fmt.Sprintf("the disk that holds %s is full", l.root)
	case strings.Contains(said, "quota exceeded"):
		return fmt.Sprintf("the account's quota on the disk that holds %s is used up", l.root)
	}
	return ""
}

// failure is the error of a command that must succeed, or nil.
func (l *link) failure(ctx context.Context, r reply) error {
	if r.status == 0 {
		return nil
	}
	if cause := l.fullDisk(ctx); cause != "" {
		return fmt.Errorf("%s: %s", cause, r.text())
	}
	return fmt.Errorf("a command on the host ended with status %d: %s", r.status, r.text())
}
