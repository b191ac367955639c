// Package planner turns a record and a target into a program that is proven to finish under every timing, or into the
// reason why there is none. It is pure: it reaches no host and reads no clock, so a plan is the same on every machine.
//
// # The problem
//
// The record says where each instance is, and which values it has taken in. The target says where each should be.
// An instance can only move by running the behaviors of its type, and two guards join it to the others: a user enters
// a use port only while its provider is up, and a provider does not go down while it is used. The planner has to find
// behaviors for every instance, and an order between them in which nobody waits for ever.
//
// A search over all instances at once would be exact, but the problem is PSPACE-complete. So the planner searches for
// each instance alone, checks the combination, and repairs what the check finds.
//
// # Words
//
//   - A requirement is a condition on what one instance does: a demand, a ban or a cost.
//   - A way is a sequence of behaviors that meets an instance's requirements and ends at its goal.
//   - An epoch is a period in which a port or a claim is active, or a renewal within such a period. Epoch 0 is the one
//     that is under way at the start.
//   - A tie says in which epoch of its provider an epoch of a user takes place. An order is any other wait.
//   - A turn is the time for which one member of a group is out of service.
//   - A role is a claim that reaches across the assembly.
//   - A preferred order only makes a change safer or its outage shorter, so a repair may drop it.
//
// # An example
//
// Both db and web are running, and web uses the port db.sql. The edit changes db's parameter version, which the
// transition upgrade applies. That transition can only run while db is stopped.
//
//  1. Reconcile finds one requirement: db has to apply version. Nothing is asked of web.
//  2. Providers choose first. The cheapest way for db is stop, upgrade, deploy. It ends epoch 0 of db.sql and begins
//     epoch 1. That imposes a requirement on web, which has to release its port. Its way is stop, deploy.
//  3. Each epoch of web's port is tied to one of db.sql.
//  4. The ways become threads, and the engine runs them once without actions. They finish, so this is the plan.
//
// The ties are:
//
//	tie(web, db, 0, db, sql, 0)
//	tie(web, db, 1.., db, sql, 1)
//
// The first keeps db.sql up until web has left. The second lets web in again only when db.sql has come back. If web
// could not stop, db would be banned from taking db.sql down and would choose again. It has no other way, so the error
// would show that chain.
//
// # The stages
//
// Each stage returns a value of its own type, which later stages only read. [Make] and solve, in planner.go, join
// them. The files of a stage share a prefix.
//
//	stage       function        takes                       returns
//	reconcile*  reconcile       record, target              assembly
//	ways*       chooseWays      assembly, wayDecisions      ways, or a failure
//	order*      orderInstances  ways, orderDecisions        ordering
//	program*    writeProgram    ways, ordering              program
//	            prove           program                     proof, with any deadlocks
//	plan*       newPlan         the results of all these    Plan
//
// Reconcile makes every change that needs no action, such as a rename or the fallback after a failed check. Its
// assembly holds the start record and, for each instance, its start, its goal, its own requirements and its ports.
//
// The chooser finds each way by a shortest-path search over the states of one type. A worklist carries the effects of
// a way to the neighbours: requirements go from providers to users, and bans go back when a user cannot follow.
// Instances that ask the same query share one search. This stage also decides the turns of each group, because a user
// that drains a group needs one renewal for each batch.
//
// The ordering holds the ties, and the orders for caps, data, claims, delays, undos, checks and reboots. Each keeps
// its origin.
//
// The proof runs the program in the engine that will also apply it. The run is cautious, so that a program that
// passes finishes however long each action takes.
//
// # The feedback loop
//
//	reconcile --> ways --> order --> program --> proof --> Plan
//	              ^  |       ^                     |
//	              |  |       |                     | deadlocks
//	              |  +-------|------> repairer <---+
//	              |  failure |           |
//	              +----------+----- decisions
//
// The stages after reconcile run in rounds. A repairer reads what went wrong in a round and writes decisions, from
// which the next round builds new ways and a new ordering. It tries three things, the mildest first:
//
//  1. A remedy changes one choice that is behind a wait of the deadlock. It may drop a delay, or tie a user to an
//     earlier epoch. The list is in repair_remedies.go.
//  2. The exact search, in exact*.go, tries all ways of the few instances concerned together. The ways that it finds
//     are pinned. If it has tried everything and found none, the change is impossible. It first takes lists to be
//     helpful. If that is not enough, it also decides who is given which members and when, as a timetable for each port.
//  3. If the instances are all being removed, a guard is waived, with a warning.
//
// If none of them helps and an unfinished behavior was to go on, Make abandons such behaviors and starts once more.
//
// # Failures and hosts
//
// A user that leaves only for its provider waits until that port is due to go down (order_late.go). An undo moves no
// token, so orders make it obey ports (order_undos.go). An instance that is repaired ends its thread with a check, for
// which its new users and the next turn wait.
//
// A fallback moves tokens but changes nothing on the machine. So reconcile_claims.go notes the claims that stay in
// doubt, and order_evidence.go keeps them from others until an action shows that they are free, or refuses the plan.
//
// On a drained host, an instance's goal is where it steps aside to (reconcile_drain.go). On a lost host it is no part
// of the assembly at all, and its entry waits in the record (reconcile_lost.go). order_returns.go says what runs first
// when that host is back.
//
// A way that reboots asks the other instances of its machine to step aside (ways_reboots.go). All groups then take
// their turns in one order of machines, and order_reboots.go puts each reboot between its neighbours' leaving and
// return.
//
// [Settle] plans the way back to service after a failure. It builds an assembly of its own, of the instances that can
// return and their providers, and hands that to the same stages.
//
// # Groups
//
// reconcile_groups.go gives each member of a named group a seat, which a replaced member shares with its successor.
// ways_rolls.go cuts the seats into batches, and order_rolls.go puts each batch between a health gate and a soak. Those
// are checkpoints: steps of the program that move no token, which the proof and the estimate pass like any other. A list
// in a connection follows the order of its members' group, and has gates of its own otherwise (order_gates.go).
//
// [Revert] is Settle with one more demand: the members that a failed roll has touched take their previous values.
//
// # Limits
//
// Each instance gets its own best way, which need not add up to the best plan. The exact search knows nothing of
// reboots and of claims whose names change, and it writes timetables only for lists of up to exactMembers. So a deadlock
// through these may end as "gave up", whether or not there is a program. A search for timetables never proves a change
// impossible. The proof follows only the first destination of each switch.
//
// All limits count steps and never time: searchLimit for one way, exactInstances and exactStates for one exact search,
// and effortLimit for a whole attempt. Reaching one never makes the planner call a change impossible.
//
// # Where a new rule belongs
//
//   - How far a claim reaches, such as across hosts, is decided by instance.claimKey. The check of the goal and the
//     hand-overs in order_claims.go both group the holders by that key. The engine has to agree with it.
//   - The order of a named group's members, and its batches, belong in ways_rolls.go. Those of a list belong in
//     turnOrder in ways_turns.go, which order_groups.go turns into orders and ties.
//   - The state of a host, such as drained or lost, belongs in reconcile, which sets each instance's goal.
//     The later stages see an instance's start, goal and requirements, and ask providePort.upAtStart and upAtEnd
//     whether its ports serve. Of lost members they know only usePort.lost, which counts against the cap.
//   - A new answer to a deadlock is a field of decisions, a remedy that sets it, and one stage that reads it.
package planner
