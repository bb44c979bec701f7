package main

// A script's length is judged by its work and never by the clock, so a loaded machine gives the same verdict.

import (
	"context"
	"fmt"
	"os"
	"syscall"
	"time"
)

const (
	mostSteps    = 10_000_000
	mostCommands = 50_000
	// For a script that is stuck inside one function of Lua's library, which is a single step.
	mostProcessorTime = 5 * time.Second
)

// gopher-lua asks its context before each instruction whether it is done, so this counts instructions.
type budget struct {
	context.Context
	steps, commands int
}

var spent = make(chan struct{})

func init() { close(spent) }

func (b *budget) Done() <-chan struct{} {
	b.steps++
	if b.steps > mostSteps || b.commands > mostCommands {
		return spent
	}
	return nil
}

func (b *budget) Err() error {
	if b.steps > mostSteps {
		return fmt.Errorf("over %d steps", mostSteps)
	}
	if b.commands > mostCommands {
		return fmt.Errorf("over %d commands", mostCommands)
	}
	return nil
}

// Nothing can interrupt a function of the library, so this ends the program, unless it is stopped first.
func watchProcessorTime(report *report) (stop func()) {
	start := processorTime()
	ticker, stopped := time.NewTicker(mostProcessorTime/10), make(chan struct{})
	go func() {
		defer ticker.Stop()
		for processorTime()-start < mostProcessorTime {
			select {
			case <-stopped:
				return
			case <-ticker.C:
			}
		}
		report.fault("a script ran too long: over %s of processor time", mostProcessorTime)
		report.print()
		os.Exit(1)
	}()
	return func() { close(stopped) }
}

func processorTime() time.Duration {
	var used syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &used)
	return time.Duration(used.Utime.Nano())
}
