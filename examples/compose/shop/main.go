// Shop counts orders in the Redis called db. Its commands are serve, migrate and probe.
package main

import (
	"bufio"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
	"time"
)

var release = os.Getenv("RELEASE")

func main() {
	commands := map[string]func() error{"serve": serve, "migrate": migrate, "probe": probe}
	if len(os.Args) != 2 || commands[os.Args[1]] == nil {
		log.Fatal("usage: shop serve|migrate|probe")
	}
	if err := commands[os.Args[1]](); err != nil {
		log.Fatal(err)
	}
}

func serve() error {
	http.HandleFunc("GET /health", func(w http.ResponseWriter, _ *http.Request) {
		if release == "sick" {
			http.Error(w, "this release is sick", http.StatusInternalServerError)
		}
	})
	http.HandleFunc("POST /orders", func(w http.ResponseWriter, _ *http.Request) {
		number, err := ask("INCR", "orders")
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Server", "shop/"+release)
		fmt.Fprintf(w, "%s: order %s\n", os.Getenv("GREETING"), number)
	})
	log.Printf("release %s serves", release)
	return http.ListenAndServe(":8080", nil)
}

func migrate() error {
	_, err := ask("RPUSH", "migrations", release)
	return err
}

func probe() error {
	response, err := http.Get("http://127.0.0.1:8080/health")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	return nil
}

// ask sends a command whose answer is one line.
func ask(command ...string) (answer string, err error) {
	conn, err := net.DialTimeout("tcp", "db:6379", 5*time.Second)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(20 * time.Second)); err != nil {
		return "", err
	}
	answers := bufio.NewReader(conn)
	for _, words := range [][]string{{"AUTH", os.Getenv("DB_PASSWORD")}, command} {
		request := fmt.Sprintf("*%d\r\n", len(words))
		for _, word := range words {
			request += fmt.Sprintf("$%d\r\n%s\r\n", len(word), word)
		}
		if _, err := conn.Write([]byte(request)); err != nil {
			return "", err
		}
		if answer, err = answers.ReadString('\n'); err != nil {
			return "", err
		}
		if answer[0] == '-' {
			return "", errors.New(strings.TrimSpace(answer[1:]))
		}
	}
	return strings.TrimSpace(answer[1:]), nil
}
