package main

import (
	"crypto/sha1"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/gomodule/redigo/redis"
	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/parse"
)

// Every command takes the lock, so a script holds the whole database while it runs.
type database struct {
	sync.Mutex
	scripts     map[string]*lua.FunctionProto
	interpreter *interpreter
	report      *report
}

func newDatabase(countSteps bool) *database {
	report := &report{}
	return &database{
		scripts:     map[string]*lua.FunctionProto{},
		interpreter: newInterpreter(report, countSteps),
		report:      report,
	}
}

// Compiles a script unless it is known, and returns its hash.
func (db *database) load(source string) (string, error) {
	sha := fmt.Sprintf("%x", sha1.Sum([]byte(source)))
	if db.scripts[sha] != nil {
		return sha, nil
	}
	const name = "<string>"
	chunk, err := parse.Parse(strings.NewReader(source), name)
	if err == nil {
		db.scripts[sha], err = lua.Compile(chunk, name)
	}
	return sha, err
}

func compileError(err error) redis.Error {
	return redis.Error("ERR Error compiling script: " + strings.TrimSpace(err.Error()))
}

func (db *database) eval(conn redis.Conn, name string, words []string) any {
	if len(words) < 2 {
		return redis.Error("ERR wrong number of arguments for '" + strings.ToLower(name) + "' command")
	}
	keyCount, err := strconv.Atoi(words[1])
	if err != nil || keyCount < 0 || keyCount > len(words)-2 {
		return redis.Error("ERR Number of keys must be between 0 and the number of args")
	}
	var sha string
	if strings.HasPrefix(name, "EVALSHA") {
		sha = strings.ToLower(words[0])
	} else if sha, err = db.load(words[0]); err != nil {
		return compileError(err)
	}
	if db.scripts[sha] == nil {
		return redis.Error("NOSCRIPT No matching script. Please use EVAL.")
	}
	return db.interpreter.run(db.scripts[sha], call{
		redis:    conn,
		keys:     words[2 : 2+keyCount],
		args:     words[2+keyCount:],
		readOnly: strings.HasSuffix(name, "_RO"),
	})
}

func (db *database) manageScripts(words []string) any {
	is := func(subcommand string) bool { return len(words) > 0 && strings.EqualFold(words[0], subcommand) }
	switch {
	case is("LOAD") && len(words) == 2:
		sha, err := db.load(words[1])
		if err != nil {
			return compileError(err)
		}
		return []byte(sha)
	case is("EXISTS"):
		found := []any{}
		for _, sha := range words[1:] {
			if db.scripts[strings.ToLower(sha)] != nil {
				found = append(found, int64(1))
			} else {
				found = append(found, int64(0))
			}
		}
		return found
	case is("FLUSH"):
		db.scripts = map[string]*lua.FunctionProto{}
		return "OK"
	}
	return redis.Error("ERR unknown subcommand or wrong number of arguments for 'script' command")
}
