// Command greeter is the quick start's server and client.
//
//	greeter serve READY_FILE GREETING   answers on a free port, which it writes to the file
//	greeter poll READY_FILE URL         asks every second, and writes the first answer to the file
//
// Both remove the file when they are told to stop.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"
)

func main() {
	modes := map[string]func(ready, argument string) error{"serve": serve, "poll": poll}
	if len(os.Args) != 4 || modes[os.Args[1]] == nil {
		log.Fatal("usage: greeter serve READY_FILE GREETING | greeter poll READY_FILE URL")
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	go func() {
		log.Print(modes[os.Args[1]](os.Args[2], os.Args[3]))
		stop()
	}()
	<-ctx.Done()
	if err := os.Remove(os.Args[2]); err != nil {
		log.Print(err)
	}
}

func serve(ready, greeting string) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	if err := os.WriteFile(ready, []byte(port), 0o600); err != nil {
		return err
	}
	return http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, "%s from process %d\n", greeting, os.Getpid())
	}))
}

func poll(ready, url string) error {
	for first := true; ; first = false {
		response, err := http.Get(url)
		if err != nil {
			return err
		}
		answer, err := io.ReadAll(response.Body)
		response.Body.Close()
		if err == nil && first {
			err = os.WriteFile(ready, answer, 0o600)
		}
		if err != nil {
			return err
		}
		log.Printf("%s", answer)
		time.Sleep(time.Second)
	}
}
