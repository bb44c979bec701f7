package main

// A reply is what redigo makes of one: nil, int64, []byte, a status as a string, redis.Error, or []any.
// The conversions to and from Lua are those that Redis documents.

import (
	"github.com/gomodule/redigo/redis"
	"github.com/tidwall/redcon"
	lua "github.com/yuin/gopher-lua"
)

// A table that holds itself would otherwise never end.
const deepestReply = 100

func appendReply(out []byte, reply any) []byte {
	switch reply := reply.(type) {
	case int64:
		return redcon.AppendInt(out, reply)
	case []byte:
		return redcon.AppendBulk(out, reply)
	case string:
		return redcon.AppendString(out, reply)
	case redis.Error:
		return redcon.AppendError(out, string(reply))
	case []any:
		out = redcon.AppendArray(out, len(reply))
		for _, item := range reply {
			out = appendReply(out, item)
		}
		return out
	}
	return redcon.AppendNull(out)
}

func toLua(state *lua.LState, reply any) lua.LValue {
	switch reply := reply.(type) {
	case int64:
		return lua.LNumber(reply)
	case []byte:
		return lua.LString(reply)
	case string:
		return tableWith(state, "ok", reply)
	case redis.Error:
		return tableWith(state, "err", string(reply))
	case []any:
		list := state.CreateTable(len(reply), 0)
		for _, item := range reply {
			list.Append(toLua(state, item))
		}
		return list
	}
	return lua.LFalse
}

func fromLua(value lua.LValue, depth int) any {
	switch value := value.(type) {
	case lua.LNumber:
		return int64(value)
	case lua.LString:
		return []byte(value)
	case lua.LBool:
		if value {
			return int64(1)
		}
	case *lua.LTable:
		if depth > deepestReply {
			return redis.Error("ERR reached lua stack limit")
		}
		if text, ok := value.RawGetString("err").(lua.LString); ok {
			return redis.Error(text)
		}
		if text, ok := value.RawGetString("ok").(lua.LString); ok {
			return string(text)
		}
		list := []any{}
		for at := 1; value.RawGetInt(at) != lua.LNil; at++ {
			list = append(list, fromLua(value.RawGetInt(at), depth+1))
		}
		return list
	}
	return nil
}

func tableWith(state *lua.LState, field, text string) *lua.LTable {
	table := state.CreateTable(0, 1)
	table.RawSetString(field, lua.LString(text))
	return table
}

func listOf(state *lua.LState, words []string) *lua.LTable {
	list := state.CreateTable(len(words), 0)
	for _, word := range words {
		list.Append(lua.LString(word))
	}
	return list
}
