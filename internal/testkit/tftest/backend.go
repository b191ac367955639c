//go:build unix

package tftest

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"
)

// Backend is an HTTP backend with locks, on loopback.
type Backend struct {
	mu          sync.Mutex
	state, lock []byte
	refusal     int
}

// UseBackend keeps the workspace's state in a new Backend. Call it before the first command.
func (w *Workspace) UseBackend() *Backend {
	w.t.Helper()
	b := &Backend{}
	server := httptest.NewServer(b)
	w.t.Cleanup(server.Close)
	w.Write("backend.tf", fmt.Sprintf("terraform {\n backend \"http\" {\n address = %[1]q\n lock_address = %[1]q\n unlock_address = %[1]q\n }\n}\n", server.URL))
	return b
}

// State is what has been saved.
func (b *Backend) State() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return string(b.state)
}

// LockSince gives the lock to somebody else.
func (b *Backend) LockSince(created time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lock = fmt.Appendf(nil, `{"ID": "another", "Who": "ann@laptop", "Created": %q}`, created.Format(time.RFC3339))
}

// Release frees the lock, and answers later requests for it with a status, unless that is 0.
func (b *Backend) Release(refusal int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lock, b.refusal = nil, refusal
}

func (b *Backend) ServeHTTP(out http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body) // The CLI notices a broken request itself.
	b.mu.Lock()
	defer b.mu.Unlock()
	switch method := request.Method; {
	case method == "LOCK" && b.refusal != 0:
		out.WriteHeader(b.refusal)
	case method == "LOCK" && b.lock != nil:
		out.WriteHeader(http.StatusLocked)
		_, _ = out.Write(b.lock)
	case method == "LOCK":
		b.lock = body
	case method == "UNLOCK":
		b.lock = nil
	case method == http.MethodPost:
		b.state = body
	default:
		_, _ = out.Write(b.state)
	}
}
