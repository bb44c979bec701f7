module lockstile/test/gopher

go 1.23

require (
	github.com/gomodule/redigo v1.9.3
	github.com/tidwall/redcon v1.6.2 // the last that Debian 12's Go compiles
	github.com/yuin/gopher-lua v1.1.2
)

require (
	github.com/tidwall/btree v1.1.0 // indirect
	github.com/tidwall/match v1.1.1 // indirect
)
