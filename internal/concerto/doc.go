/*
Package concerto is the model of a reconfiguration, and the engine that steps it.
It follows chapter 5 of Maverick Chardet's thesis on Concerto.

The package does no I/O and reads no clock. The engine says which actions may
start, and its caller says when they have ended. So an apply, an estimate and
the check of a plan all obey the same rules.

# Places and tokens

A component type is a small graph. Its places are states of a machine, and its
transitions are actions that lead from one place to another. [Compile] turns a
[Definition] into a [Type].

	           install                  start
	(absent) -----------> (installed) --------> (running)
	         <-----------             <--------
	            remove                   stop

An instance of the type has a token, which begins on the initial place. The
engine calls an instance a node. A behavior is a named set of transitions, such
as "deploy" for install and start. An instance runs one behavior at a time. Its
token takes that behavior's transitions until none leaves the place where it is.

A token crosses a transition in four steps:

	(installed) --leave--> before --begin--> on --end--> after --enter--> (running)

The action runs while the token is on the transition. Each position that a token
can have is a [Spot], and a set of occupied spots is a [State].

If several transitions of the behavior leave a place, the token splits and they
run in parallel. A place is entered only when no other token can still reach it,
so branches join by themselves. A transition with several destinations is a
switch, and its action picks one arm. Plans assume the first.

[State.Run] works out what a behavior does from a state, ignoring all other
instances. The result is an [Execution].

# Ports and the two guards

A [Port] is a set of spots. It is active while a token is on one of them. A
provide port is a service that the instance offers, and a use port is one that
it needs. Use ports are connected to the provide ports of other instances. Two
guards then order all actions:

 1. A use port becomes active only while its provider is active.
 2. A provide port stays active as long as an active use port needs it.

The first guard can hold back the steps begin and enter, and the second the step
leave. Nothing holds back the step end.

A use port with several providers has a group. The second guard lets a limited
number of its members be down at once.

# Periods and epochs

The guards alone leave one thing to chance. Say that db is to back up and then
restart, and that web stops for this and starts again. A quick web may start
again during the backup. Then db can never stop. To prevent that, a program must
be able to say which of the times that db is up it means.

A [Period] is a stretch of one execution in which a port may be active. Periods
come from the shape of the graph, so their number does not depend on durations.

An epoch numbers these stretches across a whole program, for one port. Epoch 0
is the one under way at the start. Each later period begins the next epoch,
unless it only continues from the previous behavior.

	db       [backup][stop]    [start]
	db.sql   ========                 ==========
	         epoch 0                  epoch 1

A use port or a claim can also be renewed. A renewal is a transition such as
"reload", which takes in new providers or values while the port stays active.
The renewals of one behavior together begin one new epoch.

# Programs

A [Program] runs on a [World], which holds the instances that exist at the
start. [Parse] reads a program and [Program.String] writes one. It has three
main parts.

A thread is a list of instructions that add, connect, disconnect and delete
instances, queue behaviors, and wait. Threads run beside each other.
Instructions take no time unless they wait.

A [Tie] binds some epochs of a use port to one epoch of its provider. It takes
the place of the two guards for that port. These ties settle the example above:

	tie(web, db, 0, db, sql, 0)
	tie(web, db, 1.., db, sql, 1)

The first keeps db.sql up until web has let go. The second lets web in again
only when db.sql has come back.

An [Order] states any other wait. It keeps a gate shut until a signal is given.
A gate holds back one [Point] in the life of an instance, such as the beginning
of its second behavior. A signal says that such a point has been reached. The
engine turns ties into gates and signals too.

One signal looks ahead. A provide port is due when it would go down but for its
users. A user that waits for this serves for as long as it can:

	order(due(db, sql, 0), begin(web, 1))

Two instructions queue a job that moves no token. An undo runs the script of a
transition. It waits at the gate cleanup, and the last in a row gives the signal
undone. A check asks whether the instance is well. It waits at the gate examine,
and gives the signal healthy.

A [Checkpoint] is a job of a whole group: a health gate, a soak or an eviction.
It waits at the gate reach, and gives the signal passed. The signal near says
that a port has come to the point of going down, so this checks the other members
at the last moment:

	inspect(web2, 1)
	order(near(web2, http, 0), reach(web2, 1))
	order(passed(web2, 1), leave(web2, http, 0))

# Resources and claims

Ports say what must come first. Resources and claims say what must not happen
together.

A resource is a lock, or a cap on the number of parallel actions. It is held for
one action. An action takes all its resources at once or none, so they cannot
deadlock.

A claim is something on a host that only one instance can have, such as a TCP
port. It is held across places, so it is modeled as a third kind of port and has
epochs too. A role is a claim that reaches across all hosts.

A transition that reboots has its machine alone: it waits for the scripts and
checks that run there, and none starts until it has ended.

# Driving the engine

[Engine.Advance] takes every step that is possible and returns what happened.
A [Started] event needs an answer, which is [Engine.Finish] or [Engine.Fail]. So
do [Checking] and [Reached] events, which come only for a soak or if the caller
has set RunsChecks.

	e, err := concerto.NewEngine(world, program)
	if err != nil {
		return err
	}
	for running := 0; ; running-- {
		for _, event := range e.Advance() {
			if event.Kind == concerto.Started {
				running++
				go run(event.Action, e.Type(event.Node).Transitions[event.Transition], results)
			}
		}
		if running == 0 {
			break
		}
		if r := <-results; r.err == nil {
			e.Finish(r.action, r.arm)
		} else {
			e.Fail(r.action)
		}
	}
	if !e.Finished() {
		explain(e.Blocks())
	}

An engine and its types serve one goroutine at a time. The same answers in the
same order always give the same events.

# Why one run proves every timing

[Verify] runs a program once, with actions that take no time. If that run
finishes and every use is tied, the program finishes however long each action
takes. There are three reasons.

First, ties and orders name the same points in every run, because the number of
epochs does not depend on durations.

Second, a gate never shuts again once it is open, and every action gives its
resources back. So a step that has become possible stays possible. Timing can
change the order of the steps, but not which of them are taken in the end.

Third, the run is cautious about the one wait that does depend on timing. Only
the last token to leave a provide port waits for the port's users, and any of
several parallel tokens may be the last. In a cautious run, every token that
could be the last waits as if it were. A real run therefore never waits for more
than the cautious one did. Likewise, a port is due in a cautious run only when
all its tokens wait to leave, and by then it is due in every real run.

The proof assumes that actions succeed and that switches take their first arm.
If another arm leads an instance off its program, the engine reports [Diverged]
and stops that instance. The proof also needs an order for each claim that
changes hands, since a free claim goes to whoever asks first.
*/
package concerto
