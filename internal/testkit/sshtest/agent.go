package sshtest

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// AgentFault is a way in which an agent misbehaves.
type AgentFault int

// The faults. Those of signing concern only the agent's first key.
const (
	AgentHangsUp AgentFault = iota
	AgentTalksNonsense
	AgentStaysSilent
	AgentRefusesToSign
	AgentSignsWrongly
)

// StartFaultyAgent returns the socket of an agent that holds these keys.
func StartFaultyAgent(t testing.TB, fault AgentFault, keys ...*Key) string {
	t.Helper()
	faulty := faultyAgent{Agent: agent.NewKeyring(), fault: fault, keys: keys}
	for _, key := range keys {
		must(t, faulty.Add(agent.AddedKey{PrivateKey: key.raw}))
	}
	dir, err := os.MkdirTemp("", "agent") //nolint:usetesting // a socket's path must be short
	must(t, err)
	listener, err := net.Listen("unix", filepath.Join(dir, "socket"))
	must(t, err)
	t.Cleanup(func() {
		_ = listener.Close()
		_ = os.RemoveAll(dir)
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go faulty.serve(client)
		}
	}()
	return listener.Addr().String()
}

type faultyAgent struct {
	agent.Agent
	fault AgentFault
	keys  []*Key
}

func (a faultyAgent) serve(client net.Conn) {
	defer func() { _ = client.Close() }()
	switch a.fault {
	case AgentHangsUp:
		// Without a request to read first, the client might die of SIGPIPE.
		_, _ = client.Read(make([]byte, 1<<16))
	case AgentTalksNonsense:
		for request := make([]byte, 1<<16); ; {
			if _, err := client.Read(request); err != nil {
				return
			}
			_, _ = client.Write([]byte{0, 0, 0, 1, 99})
		}
	case AgentStaysSilent:
		_, _ = io.Copy(io.Discard, client)
	default:
		_ = agent.ServeAgent(a, client)
	}
}

func (a faultyAgent) Sign(key ssh.PublicKey, data []byte) (*ssh.Signature, error) {
	switch {
	case !bytes.Equal(key.Marshal(), a.keys[0].signer.PublicKey().Marshal()):
		return a.Agent.Sign(key, data)
	case a.fault == AgentRefusesToSign:
		return nil, errors.New("the user said no")
	}
	return a.Agent.Sign(key, []byte("something else"))
}
