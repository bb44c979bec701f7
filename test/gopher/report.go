package main

import (
	"encoding/json"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/gomodule/redigo/redis"
)

// What has happened since the last report was printed.
type report struct {
	mutex  sync.Mutex
	Faults []string `json:"faults,omitempty"`
	usage
}

type usage struct {
	Scripts  int           `json:"scripts"`
	Commands int           `json:"commands"`
	Steps    int           `json:"steps"`
	Time     time.Duration `json:"nanoseconds"`
	InRedis  time.Duration `json:"nanosecondsInRedis"`
}

// Notes something that must fail the test, whatever the client makes of the error that is returned.
func (r *report) fault(format string, values ...any) redis.Error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	text := fmt.Sprintf(format, values...)
	r.Faults = append(r.Faults, text)
	return redis.Error("ERR " + text)
}

func (r *report) add(run usage) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.Scripts++
	r.Commands += run.Commands
	r.Steps += run.Steps
	r.Time += run.Time
	r.InRedis += run.InRedis
}

func (r *report) print() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	json.NewEncoder(os.Stdout).Encode(r)
	r.Faults, r.usage = nil, usage{}
}
