package fleet

import (
	"context"
	"time"

	"terraform-provider-concerto/internal/check"
	"terraform-provider-concerto/internal/host"
)

// Answers says why a machine that has been approached cannot be used now, or returns nil.
func (f *Fleet) Answers(ctx context.Context, key string) error {
	st := f.sites[key]
	wait(ctx, st.tried, nil)
	if !wait(ctx, st.surveyed, time.After(check.Patience)) {
		return host.ErrUnreachable
	}
	if st.err != nil {
		return st.err
	}
	if loss, lost := f.lossOfMarker(st); lost {
		return loss
	}
	return st.machine.Probe(ctx, check.Patience)
}

// HasUpload reports whether an action on a machine that answers could be given an upload.
func (f *Fleet) HasUpload(ctx context.Context, key string, upload host.Upload) (bool, error) {
	return f.sites[key].machine.HasUpload(ctx, f.sites[key].space, upload)
}
