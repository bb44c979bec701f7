package main

import "github.com/gomodule/redigo/redis"

// These name no key and reach all of them.
var touchesAnyKey = map[string]bool{"KEYS": true, "SCAN": true, "RANDOMKEY": true, "FLUSHDB": true, "FLUSHALL": true}

// What Redis says of each command, asked once.
type commandTable map[string]*commandSpec

type commandSpec struct {
	flags                   map[string]bool
	firstKey, lastKey, step int
	// The places of its keys depend on its other words.
	keysMove bool
}

// Returns nil for a command that Redis does not know.
func (table commandTable) lookUp(conn redis.Conn, name string) *commandSpec {
	if table[name] != nil {
		return table[name]
	}
	found, _ := redis.Values(conn.Do("COMMAND", "INFO", name))
	if len(found) == 0 || found[0] == nil {
		return nil
	}
	spec := &commandSpec{flags: map[string]bool{}}
	var flags []string
	var subcommands []any
	fields := found[0].([]any)
	_, err := redis.Scan(fields, nil, nil, &flags, &spec.firstKey, &spec.lastKey, &spec.step, nil, nil, nil, &subcommands)
	if err != nil {
		panic("this needs Redis 7 or later: " + err.Error())
	}
	for _, flag := range flags {
		spec.flags[flag] = true
	}
	spec.keysMove = spec.flags["movablekeys"] || len(subcommands) > 0
	table[name] = spec
	return spec
}

func (spec *commandSpec) keysIn(conn redis.Conn, words []string) (keys []string) {
	if spec.keysMove {
		// This fails for a command that has no keys or is malformed, and neither touches any.
		keys, _ = redis.Strings(conn.Do("COMMAND", redis.Args{"GETKEYS"}.AddFlat(words)...))
		return keys
	}
	last := spec.lastKey
	if last < 0 {
		last += len(words)
	}
	for at := spec.firstKey; at > 0 && at <= last && at < len(words); at += spec.step {
		keys = append(keys, words[at])
	}
	return keys
}
