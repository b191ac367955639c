package host

import (
	"context"

	"terraform-provider-concerto/internal/tree"
)

// HasUpload reports whether an action could be given an upload: the host has an intact copy, or the local one has the hash.
func (m *Machine) HasUpload(ctx context.Context, space string, u Upload) (has bool, err error) {
	if err := checkNames(space, u.SHA256); err != nil {
		return false, err
	}
	err = m.withLink(ctx, func(l *link) (err error) {
		has, err = l.aside(ctx, words("c_reuse", l.space(space)+"/upload."+u.SHA256+"/"+u.name(), u.SHA256, "true"))
		return err
	})
	if has || err != nil {
		return has, err
	}
	hash, _ := tree.Hash(u.Path) // One that cannot be read has none.
	return hash == u.SHA256, nil
}
