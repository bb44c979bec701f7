// A Redis server for tests that runs scripts as Upstash does, on gopher-lua. A real Redis keeps the data.
//
// It prints its port, and then a report in JSON for each line on its input. When the input ends it lets
// the running script finish, prints a last report and exits. start.ts is the other side of that.
package main

import (
	"bufio"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
)

func main() {
	port := flag.Int("port", 0, "the port to listen on")
	redisPort := flag.Int("redis-port", 0, "the port of the real Redis")
	countSteps := flag.Bool("count-steps", true, "count and limit the steps of each script")
	flag.Parse()

	listener, err := net.Listen("tcp", loopback(*port))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(listener.Addr().(*net.TCPAddr).Port)

	db := newDatabase(*countSteps)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				log.Fatal(err)
			}
			go serve(db, client, loopback(*redisPort))
		}
	}()

	for requests := bufio.NewScanner(os.Stdin); requests.Scan(); {
		db.Lock()
		db.report.print()
		db.Unlock()
	}
	db.Lock()
	db.report.print()
}

func loopback(port int) string {
	return fmt.Sprintf("127.0.0.1:%d", port)
}
