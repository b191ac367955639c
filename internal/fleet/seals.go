package fleet

import "context"

// SealKey returns the key in a machine's marker, or "" if this apply has not approached it or its first try has failed.
func (f *Fleet) SealKey(ctx context.Context, key string) string {
	st := f.sites[key]
	if st == nil || !wait(ctx, st.tried, nil) || !closed(st.surveyed) || st.err != nil {
		return ""
	}
	return st.found.SealKey
}
