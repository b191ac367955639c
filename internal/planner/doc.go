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
// each instance alone, checks the combination, and repairs what the check finds. The glossary explains its words.
//
// # The stages
//
// Say that web uses db.sql, and that an edit changes db's version, which the transition upgrade applies while db is stopped.
// Each stage returns a value that later ones only read.
//
//  1. [reconcile.Run] finds one requirement: db has to apply version. Nothing is asked of web.
//  2. [choose.All] asks package [search] for the cheapest way of db: stop, upgrade, deploy. That ends epoch 0 of db.sql
//     and begins epoch 1, so web has to release its port. Its way is stop, deploy. If web could not stop, db would be
//     banned from taking db.sql down and would choose again. It has no other way, so the error would show that chain.
//  3. [order.Instances] ties epoch 0 of web's port to epoch 0 of db.sql, which keeps db up until web has left. It ties
//     the later ones to epoch 1, which lets web in only when db is back.
//  4. The ways become threads (program.go). The engine that will apply them runs them once, cautiously and without
//     actions. They finish, which proves that they do under every timing, so this is the plan (plan*.go).
//
// [Settle], [Revert] and [Heal] hand a smaller assembly to the same stages.
//
// # Rounds
//
// The stages after reconcile run in rounds. After a failure or a deadlock the solver adds to the decisions, from which the
// next round builds new ways and a new ordering. It tries three things, the mildest first:
//
//  1. A remedy changes one choice that is behind a wait. It may drop an order whose rule has a rank, or tie a user to an
//     earlier epoch. The list is in repair_remedies.go.
//  2. [exact.Search] tries all ways of the few instances concerned together, and those that it finds are pinned. It first
//     takes lists to be helpful, and if it then finds none, the change is impossible. Otherwise it also decides who is
//     given which members and when, as a timetable for each port.
//  3. If the instances are all being removed, a guard is waived, with a warning.
//
// If none of them helps and an unfinished behavior was to go on, Make abandons such behaviors and starts once more.
//
// # Limits
//
// Each instance gets its own best way, which need not add up to the best plan. The exact search knows nothing of
// reboots and of claims whose names change, and it writes timetables only for short lists. So a deadlock through these
// may end as "gave up", whether or not there is a program. The proof follows only the first destination of each switch.
// All limits count steps and never time, and reaching one never makes the planner call a change impossible.
//
// # Where a new rule belongs
//
//   - The state of a host or of an instance belongs in reconcile, which sets each start and goal.
//   - Whose turn comes when, in a named group or a list, belongs in choose/rolls.go. Where groups have to agree on an
//     order, choose/cascades.go finds it.
//   - A new wait is a row in order/rules.go, and a line in one of the passes.
//   - How far a claim reaches is decided by [reconcile.Instance.ClaimKey]. The engine has to agree with it.
//   - A new answer to a deadlock is a field of a stage's Decisions, and a remedy that sets it.
package planner
