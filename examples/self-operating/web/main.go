// Command web answers every request with its process id, and lets requests finish when it is told to stop.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"
)

func main() {
	stopping, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	server := &http.Server{
		Addr: net.JoinHostPort(os.Getenv("ADDRESS"), os.Getenv("PORT")), ReadHeaderTimeout: time.Minute,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, os.Getpid()) }),
	}
	go func() {
		if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
			log.Fatal(err)
		}
	}()
	<-stopping.Done()
	stop()
	if err := server.Shutdown(context.Background()); err != nil {
		log.Fatal(err)
	}
}
