package main

import (
	"strconv"
	"strings"
	"time"

	"github.com/gomodule/redigo/redis"
	lua "github.com/yuin/gopher-lua"
)

// The values that fit on the stack, as on Upstash.
const stackSize = 5120

type call struct {
	redis      redis.Conn
	keys, args []string
	readOnly   bool
}

// Runs one script at a time.
type interpreter struct {
	state      *lua.LState
	commands   commandTable
	report     *report
	countSteps bool

	// Of the script that is running.
	call     call
	declared map[string]bool
	budget   *budget
	usage    usage
}

func newInterpreter(report *report, countSteps bool) *interpreter {
	in := &interpreter{commands: commandTable{}, report: report, countSteps: countSteps}
	in.resetState()
	return in
}

func (in *interpreter) resetState() {
	state := lua.NewState(lua.Options{SkipOpenLibs: true, RegistrySize: stackSize})
	for _, open := range []lua.LGFunction{lua.OpenBase, lua.OpenTable, lua.OpenString, lua.OpenMath} {
		state.Push(state.NewFunction(open))
		state.Call(0, 0)
	}
	replyOf := func(field string) lua.LGFunction {
		return func(state *lua.LState) int {
			state.Push(tableWith(state, field, state.CheckString(1)))
			return 1
		}
	}
	state.SetGlobal("redis", state.SetFuncs(state.NewTable(), map[string]lua.LGFunction{
		"call":         func(state *lua.LState) int { return in.redisCall(state, true) },
		"pcall":        func(state *lua.LState) int { return in.redisCall(state, false) },
		"error_reply":  replyOf("err"),
		"status_reply": replyOf("ok"),
	}))
	sealGlobals(state)
	in.state = state
}

// As in Redis, scripts share one state and may leave nothing in it.
func sealGlobals(state *lua.LState) {
	for _, name := range []string{"dofile", "loadfile", "module", "print", "require"} {
		state.SetGlobal(name, lua.LNil)
	}
	refuse := func(attempt string) lua.LGFunction {
		return func(state *lua.LState) int {
			state.RaiseError("Script attempted to %s global variable '%s'", attempt, state.Get(2))
			return 0
		}
	}
	state.SetMetatable(state.G.Global, state.SetFuncs(state.NewTable(), map[string]lua.LGFunction{
		"__index":    refuse("access nonexistent"),
		"__newindex": refuse("create"),
	}))
}

func (in *interpreter) run(script *lua.FunctionProto, call call) any {
	in.call, in.usage, in.budget = call, usage{}, &budget{}
	in.declared = map[string]bool{}
	for _, key := range call.keys {
		in.declared[key] = true
	}
	if in.countSteps {
		in.state.SetContext(in.budget)
	}
	defer watchProcessorTime(in.report)()

	start := time.Now()
	reply, err := in.evaluate(script)
	in.usage.Time, in.usage.Steps = time.Since(start), in.budget.steps
	in.report.add(in.usage)
	if err == nil {
		return reply
	}

	// An error can leave the stack larger than it was.
	in.resetState()
	thrown := err.(*lua.ApiError).Object
	if in.budget.Err() != nil {
		return in.report.fault("a script ran too long: %s", thrown)
	}
	if refusal, ok := fromLua(thrown, 0).(redis.Error); ok {
		return refusal
	}
	return redis.Error("ERR " + thrown.String())
}

func (in *interpreter) evaluate(script *lua.FunctionProto) (any, error) {
	state := in.state
	state.G.Global.RawSetString("KEYS", listOf(state, in.call.keys))
	state.G.Global.RawSetString("ARGV", listOf(state, in.call.args))
	state.Push(state.NewFunctionFromProto(script))
	if err := state.PCall(0, 1, nil); err != nil {
		return nil, err
	}
	defer state.Pop(1)
	return fromLua(state.Get(-1), 0), nil
}

func (in *interpreter) redisCall(state *lua.LState, raises bool) int {
	reply := in.command(state)
	if refusal, failed := reply.(redis.Error); failed && raises {
		state.RaiseError("%s", refusal)
	}
	state.Push(toLua(state, reply))
	return 1
}

// Sends Redis the command that is on the stack.
func (in *interpreter) command(state *lua.LState) any {
	words := make([]string, state.GetTop())
	for at := range words {
		switch word := state.Get(at + 1).(type) {
		case lua.LString:
			words[at] = string(word)
		case lua.LNumber:
			words[at] = strconv.FormatFloat(float64(word), 'g', 17, 64)
		default:
			return redis.Error("ERR Lua redis lib command arguments must be strings or integers")
		}
	}
	if len(words) == 0 {
		return redis.Error("ERR Please specify at least one argument for this redis lib call")
	}

	in.usage.Commands++
	in.budget.commands++
	defer func(start time.Time) { in.usage.InRedis += time.Since(start) }(time.Now())

	name := strings.ToUpper(words[0])
	spec := in.commands.lookUp(in.call.redis, name)
	switch {
	case spec == nil:
		return redis.Error("ERR Unknown Redis command called from script")
	case spec.flags["noscript"]:
		return redis.Error("ERR This Redis command is not allowed from script")
	case spec.flags["write"] && in.call.readOnly:
		return redis.Error("ERR Write commands are not allowed from read-only scripts.")
	case touchesAnyKey[name]:
		return in.report.fault("a script touched undeclared keys: %s %s", state.Where(1), name)
	}
	for _, key := range spec.keysIn(in.call.redis, words) {
		if !in.declared[key] {
			return in.report.fault("a script touched an undeclared key: %s %s %q", state.Where(1), name, key)
		}
	}
	return send(in.call.redis, name, words[1:])
}
