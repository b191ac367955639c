package concerto_test

import (
	"fmt"
	"testing"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/concerto/concertotest"
)

// BenchmarkEngine loads and runs a deployment whose actions take no time.
func BenchmarkEngine(b *testing.B) {
	world := &concerto.World{Types: map[string]*concerto.Type{"t": define(b, "t",
		"up start off on; provide out on; use in start,on")}}
	for _, c := range []struct {
		name     string
		n        int
		provider func(i int) int
	}{
		{"independent", 1000, func(int) int { return -1 }},
		{"chain", 100, func(i int) int { return i - 1 }},
		{"chain", 10_000, func(i int) int { return i - 1 }},
		{"star", 1000, func(i int) int { return min(i, 1) - 1 }},
		{"star", 10_000, func(i int) int { return min(i, 1) - 1 }},
	} {
		var code []concerto.Instruction
		for i := range c.n {
			name := fmt.Sprint("n", i)
			con := concerto.Instruction{Op: concerto.Con, Instance: name, Name: "in"}
			if provider := c.provider(i); provider >= 0 {
				con.Provider = concerto.PortRef{Instance: fmt.Sprint("n", provider), Port: "out"}
			}
			code = append(code, concerto.Instruction{Op: concerto.Add, Instance: name, Name: "t"}, con,
				concerto.Instruction{Op: concerto.PushB, Instance: name, Name: "up"})
		}
		program := &concerto.Program{Threads: [][]concerto.Instruction{code}}
		b.Run(fmt.Sprintf("%s/%d", c.name, c.n), func(b *testing.B) {
			b.ReportAllocs()
			before := concertotest.CPUSeconds()
			for b.Loop() {
				runAtOnce(b, world, program)
			}
			b.ReportMetric(1e6*(concertotest.CPUSeconds()-before)/float64(b.N*c.n), "cpu-µs/instance")
		})
	}
}

func runAtOnce(b *testing.B, world *concerto.World, program *concerto.Program) {
	b.Helper()
	e, err := concerto.NewEngine(world, program)
	if err != nil {
		b.Fatal(err)
	}
	for started, ended := concerto.Action(0), concerto.Action(0); ; ended++ {
		for _, event := range e.Advance() {
			if event.Kind == concerto.Started {
				started++
			}
		}
		if ended == started {
			break
		}
		e.Finish(ended, 0)
	}
	if !e.Finished() {
		b.Fatal("the program does not finish")
	}
}
