package fleet

import (
	"context"
	"time"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/store/record"
)

// ExchangeHost is the host of a record's exchange. It gets no lock and no marker.
type ExchangeHost struct {
	pool    Pool
	machine Machine
	key     string
	// err is why it is not contacted.
	err error
}

// NewExchangeHost connects to nothing yet.
func NewExchangeHost(access Access, r *record.Record) *ExchangeHost {
	h := &ExchangeHost{pool: access.NewPool(access.Settings), key: r.Exchange.Host}
	target, err := access.target(r.Machines, h.key)
	if r.Machines[h.key].State == concerto.HostLost {
		err = errLost
	}
	h.machine, h.err = h.pool.Machine(target), err
	return h
}

// Probe tries to connect once.
func (h *ExchangeHost) Probe(ctx context.Context, patience time.Duration) error {
	if h.err != nil {
		return h.err
	}
	return h.machine.Probe(ctx, patience)
}

// Share runs a request there.
func (h *ExchangeHost) Share(ctx context.Context, request host.ShareRequest) (host.Listing, error) {
	if h.err != nil {
		return host.Listing{}, h.err
	}
	return h.machine.Share(ctx, request)
}

// Pin writes the host keys that were seen into a record.
func (h *ExchangeHost) Pin(r *record.Record) {
	key := h.key
	for _, seen := range h.machine.HostKeys() {
		m, known := r.Machines[key]
		if known && seen != "" {
			m.PinnedKey, m.Rebuilt = seen, false
			r.Machines[key] = m
		}
		key = m.Bastion
	}
}

// Close ends the connection.
func (h *ExchangeHost) Close() { h.pool.Close() }
