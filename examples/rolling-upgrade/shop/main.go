// Command shop is the application of the rolling-upgrade example. It takes its settings from the environment.
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/go-sql-driver/mysql"
)

// release is set by build.sh.
var release = "1"

// inserts holds each release's statement. Release 4 is broken: no migration adds its column.
// Release 5 starts well, and dies soon after.
var inserts = map[string]string{
	"1": "INSERT INTO orders (item) VALUES (?)",
	"2": "INSERT INTO orders (item, quantity) VALUES (?, 2)",
	"3": "INSERT INTO orders (item, quantity) VALUES (?, 3)",
	"4": "INSERT INTO orders (item, coupon) VALUES (?, '')",
	"5": "INSERT INTO orders (item, quantity) VALUES (?, 5)",
}

// work keeps requests under way for a while. The server also dies at once on
// SIGTERM, so only the balancer's draining saves them.
const work = 50 * time.Millisecond

func main() {
	address := net.JoinHostPort(os.Getenv("ADDRESS"), os.Getenv("PORT"))
	run := serve
	if len(os.Args) > 1 && os.Args[1] == "probe" {
		run = probe
	}
	if err := run(address); err != nil {
		log.Fatal(err)
	}
}

func probe(address string) error {
	response, err := (&http.Client{Timeout: 5 * time.Second}).Get("http://" + address + "/health")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	return nil
}

func serve(address string) error {
	config := mysql.NewConfig()
	config.Net, config.Addr = "tcp", net.JoinHostPort(os.Getenv("USE_DB_ADDRESS"), os.Getenv("USE_DB_PORT"))
	config.User, config.Passwd, config.DBName = os.Getenv("USE_DB_USER"), os.Getenv("DB_PASSWORD"), os.Getenv("USE_DB_DATABASE")
	db, err := sql.Open("mysql", config.FormatDSN())
	if err != nil {
		return err
	}
	insert, err := db.PrepareContext(context.Background(), inserts[release])
	if err != nil {
		return fmt.Errorf("release %s cannot use this database: %w", release, err)
	}

	if release == "5" {
		time.AfterFunc(3*time.Second, func() { log.Fatal("release 5 has run out of luck") })
	}
	http.HandleFunc("GET /health", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "pid", os.Getpid()) })
	handle("GET /orders", func(r *http.Request) (count int64, err error) {
		err = db.QueryRowContext(r.Context(), "SELECT COUNT(*) FROM orders").Scan(&count)
		return count, err
	})
	handle("POST /orders", func(r *http.Request) (int64, error) {
		result, err := insert.ExecContext(r.Context(), r.FormValue("item"))
		if err != nil {
			return 0, err
		}
		return result.LastInsertId()
	})
	return (&http.Server{Addr: address, ReadHeaderTimeout: 10 * time.Second}).ListenAndServe()
}

func handle(pattern string, query func(*http.Request) (int64, error)) {
	http.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		number, err := query(r)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		time.Sleep(work)
		w.Header().Set("Server", os.Getenv("CONCERTO_INSTANCE")+"/"+release)
		fmt.Fprintln(w, number)
	})
}
