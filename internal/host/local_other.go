//go:build !unix

package host

import (
	"context"
	"errors"
	"time"
)

func (local) Shell(context.Context, time.Duration) (*Shell, error) {
	return nil, errors.New(`the host "local" needs /bin/sh, which Windows lacks; use an SSH host, or run Terraform in WSL`)
}
