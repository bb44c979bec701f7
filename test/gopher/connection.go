package main

import (
	"io"
	"net"
	"strings"

	"github.com/gomodule/redigo/redis"
	"github.com/tidwall/redcon"
)

// Upstash's limit on a request, and on a reply.
const mostBytes = 10 << 20

// One client, with a connection of its own to Redis, which the commands of its scripts use too.
type connection struct {
	db            *database
	redis         redis.Conn
	inTransaction bool
}

func serve(db *database, client net.Conn, redisAddress string) {
	defer client.Close()
	upstream, err := net.Dial("tcp", redisAddress)
	if err != nil {
		return
	}
	defer upstream.Close()

	c := &connection{db: db, redis: redis.NewConn(upstream, 0, 0)}
	commands := redcon.NewReader(client)
	for {
		command, err := commands.ReadCommand()
		if err != nil {
			return
		}
		name := strings.ToUpper(string(command.Args[0]))
		if strings.HasSuffix(name, "SUBSCRIBE") || name == "MONITOR" {
			relay(command, commands, client, upstream)
			return
		}
		reply := c.answer(name, command)
		if c.redis.Err() != nil {
			return
		}
		client.Write(reply)
	}
}

// Once Redis speaks unasked, replies no longer pair up with commands, so both are passed on as they come.
func relay(first redcon.Command, rest *redcon.Reader, client, upstream net.Conn) {
	go func() {
		io.Copy(client, upstream)
		client.Close()
	}()
	for command, err := first, error(nil); err == nil; command, err = rest.ReadCommand() {
		upstream.Write(command.Raw)
	}
}

func (c *connection) answer(name string, command redcon.Command) []byte {
	tooLarge := func(what string, size int) []byte {
		return appendReply(nil, c.db.report.fault("max request size exceeded: %s %s has %d bytes", what, name, size))
	}
	if len(command.Raw) > mostBytes {
		return tooLarge("the request", len(command.Raw))
	}
	words := make([]string, len(command.Args)-1)
	for at, word := range command.Args[1:] {
		words[at] = string(word)
	}
	reply := appendReply(nil, c.execute(name, words))
	if len(reply) > mostBytes {
		return tooLarge("the reply to", len(reply))
	}
	return reply
}

func (c *connection) execute(name string, words []string) any {
	// WAIT touches no data, and would keep everybody else out while it blocks.
	if name != "WAIT" {
		c.db.Lock()
		defer c.db.Unlock()
	}
	switch name {
	case "MULTI", "EXEC", "DISCARD":
		c.inTransaction = name == "MULTI"
	case "EVAL", "EVALSHA", "EVAL_RO", "EVALSHA_RO":
		// In a transaction Redis gets it, and refuses the whole, since start.ts has taken its EVAL away.
		if !c.inTransaction {
			return c.db.eval(c.redis, name, words)
		}
	case "SCRIPT":
		return c.db.manageScripts(words)
	}
	return send(c.redis, name, words)
}

// An error is a reply like any other.
func send(conn redis.Conn, name string, words []string) any {
	reply, err := conn.Do(name, redis.Args{}.AddFlat(words)...)
	if refusal, ok := err.(redis.Error); ok {
		return refusal
	} else if err != nil {
		return redis.Error("ERR " + err.Error())
	}
	return reply
}
