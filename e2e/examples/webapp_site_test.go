//go:build examples && linux

package examples

import (
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"math/big"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"terraform-provider-concerto/internal/testkit/machines"
	"terraform-provider-concerto/internal/testkit/tftest"
)

// webApp is the example of that name, with a machine for each of its hosts.
type webApp struct {
	*tftest.Workspace
	t       *testing.T
	site    *machines.Site
	client  *http.Client
	program string
	// secrets are all that it has ever been given.
	secrets []string
}

func newWebApp(t *testing.T, cli tftest.CLI, hosts ...string) *webApp {
	t.Helper()
	app := &webApp{t: t, site: machines.Start(t, hosts...), Workspace: copyExample(t, cli, "web-app")}
	app.site.Attach(app.Workspace)
	app.client = &http.Client{Timeout: 20 * time.Second, Transport: &http.Transport{
		DialContext: app.site.Dial, DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
	}}
	app.program = app.Read(filepath.Join(tftest.Root(), "examples/web-app/dist/app.py"))
	app.Write("terraform.tfvars", "hosts = "+app.site.Hosts())
	app.setKey("first-api-key")
	app.certify(1)
	return app
}

func (app *webApp) setKey(key string) {
	app.Env, app.secrets = append(app.Env, "TF_VAR_api_key="+key), append(app.secrets, key)
}

// certify makes a new key, and a certificate with this serial number.
func (app *webApp) certify(serial int64) {
	public, private, err := ed25519.GenerateKey(nil)
	check(app.t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(serial), NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(nil, template, template, public, private)
	check(app.t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	check(app.t, err)
	app.Write("tls/cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})))
	app.Write("tls/key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	app.secrets = append(app.secrets, strings.Split(app.Read("tls/key.pem"), "\n")[1])
}

// release edits the program, and puts some Python ahead of it.
func (app *webApp) release(number int, prologue string) {
	app.Write("dist/app.py", prologue+"\n"+strings.Replace(app.program, `RELEASE = "1"`, fmt.Sprintf(`RELEASE = "%d"`, number), 1))
}

// soak shortens the module's default, for stages that are about something else.
func (app *webApp) soak(duration string) {
	app.Write("soak_override.tf", fmt.Sprintf("module \"shop\" {\n  rollout = { soak = %s }\n}", duration))
}

const (
	diesAtOnce = `raise SystemExit("cannot open " + "the ledger")`
	// It prints enough at its start to push the cause out of a mere tail of the journal.
	diesLater = `import os, threading
print("loading\n" * 20)
threading.Timer(5, lambda: (print("out of " + "handles"), os._exit(3))).start()`
)

// reply is the zero value if nothing answered.
type reply struct {
	status int
	body   string
	serial int64
}

func (app *webApp) get(url, key string) reply {
	request, err := http.NewRequestWithContext(context.Background(), http.MethodGet, url, nil)
	if err != nil {
		return reply{}
	}
	request.Header.Set("X-Key", key)
	response, err := app.client.Do(request)
	if err != nil {
		return reply{}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		// The proxy has answered, but the shop was stopped between its headers and its body.
		return reply{status: http.StatusBadGateway}
	}
	r := reply{status: response.StatusCode, body: strings.TrimSpace(string(body))}
	if response.TLS != nil {
		r.serial = response.TLS.PeerCertificates[0].SerialNumber.Int64()
	}
	return r
}

// under keeps two requests under way during a stage, and counts the replies by their status.
func (app *webApp) under(url, name string, stage func()) map[int]int {
	app.t.Helper()
	ctx, stop := context.WithCancel(app.t.Context())
	var mu sync.Mutex
	var clients sync.WaitGroup
	statuses := map[int]int{}
	for range 2 {
		clients.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(40 * time.Millisecond) {
				status := app.get(url, "").status
				mu.Lock()
				statuses[status]++
				mu.Unlock()
			}
		})
	}
	began := time.Now()
	func() {
		defer clients.Wait()
		defer stop()
		stage()
	}()
	app.t.Logf("%-28s %5.1fs  replies by status: %v", name, time.Since(began).Seconds(), statuses)
	expect(app.t, name+": some requests succeeded", statuses[http.StatusOK] > 0, true)
	return statuses
}

// flawless is under, for a stage in which no request may fail.
func (app *webApp) flawless(url, name string, stage func()) {
	app.t.Helper()
	expect(app.t, name+": kinds of reply", len(app.under(url, name, stage)), 1)
}
